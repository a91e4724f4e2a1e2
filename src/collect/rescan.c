#include "collect/rescan.h"

#include "heap/bytes.h"
#include "heap/cards.h"
#include "platform/memory.h"

enum {
    WORDS_PER_BLOCK = CARDS_PER_BLOCK / WORD_BITS,
    ENOUGH_ENTRIES = 32
};

typedef struct {
    uintptr_t cards[WORDS_PER_BLOCK];
    size_t next; /* in the queue */
    bool queued;
} block_record;

static struct {
    block_record *blocks;
    size_t capacity;
    size_t first, last, count; /* of the queue */
} rescan;

static bool cover(size_t block)
{
    if (block < rescan.capacity)
        return true;
    size_t capacity = 2 * block_count();
    block_record *larger =
        tnr_memory_grow(rescan.blocks, rescan.capacity * sizeof *larger, capacity * sizeof *larger);
    if (!larger)
        return false;
    rescan.blocks = larger;
    rescan.capacity = capacity;
    return true;
}

bool tnr_rescan_note(size_t block)
{
    if (!cover(block))
        return false;
    block_record *record = &rescan.blocks[block];
    const uint8_t *cards = card_at(block_start(block));
    for (size_t at = 0; (at = find_nonzero(cards, at, CARDS_PER_BLOCK)) < CARDS_PER_BLOCK; at++)
        record->cards[at / WORD_BITS] |= (uintptr_t)1 << at % WORD_BITS;
    if (!record->queued) {
        record->queued = true;
        *(rescan.count++ ? &rescan.blocks[rescan.last].next : &rescan.first) = block;
        rescan.last = block;
    }
    return true;
}

bool tnr_rescan_is_pending(void)
{
    return rescan.count != 0;
}

/* Cards in a row are one entry, so that a cell across two is scanned once. */
static void push_runs(tracer *t, char *start, uintptr_t cards)
{
    while (cards) {
        uintptr_t rest = cards & (cards + (cards & -cards));
        push_work(t, start + (size_t)lowest_bit(cards) * CARD_SIZE,
                  make_plan(PLAN_CARDS, (size_t)__builtin_popcountl(cards ^ rest)));
        cards = rest;
    }
}

void tnr_rescan_take(tracer *t)
{
    for (; rescan.count && depth_of(t) < ENOUGH_ENTRIES; rescan.count--) {
        block_record *record = &rescan.blocks[rescan.first];
        for (size_t i = 0; i < WORDS_PER_BLOCK; i++)
            push_runs(t, block_start(rescan.first) + i * WORD_BITS * CARD_SIZE, record->cards[i]);
        rescan.first = record->next;
        *record = (block_record){0};
    }
}

void tnr_rescan_clear(void)
{
    tnr_memory_unmap(rescan.blocks, rescan.capacity * sizeof *rescan.blocks);
    rescan = (__typeof__(rescan)){0};
}
