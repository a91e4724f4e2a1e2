#include "heap/cards.h"

#include "heap/bytes.h"
#include "heap/kinds.h"

void tnr_cards_set(const char *low, const char *high, uint8_t state)
{
    uintptr_t at = round_up((uintptr_t)low, CARD_SIZE);
    uintptr_t end = (uintptr_t)high / CARD_SIZE * CARD_SIZE;
    /* The table wraps around, but never inside a block. */
    for (uintptr_t stop; at < end; at = stop) {
        stop = min_size(end, round_up(at + 1, BLOCK_SIZE));
        memset(card_at((char *)at), state, (stop - at) / CARD_SIZE);
    }
}

void tnr_cards_dirty_all(void)
{
    tnr_cards_set(tnr_space.base, block_start(block_count()), DIRTY);
    memset(tnr_space.dirty_blocks, DIRTY, block_count());
}

size_t tnr_next_dirty_block(size_t block)
{
    return find_nonzero(tnr_space.dirty_blocks, block, block_count());
}

size_t tnr_dirty_bytes(size_t block)
{
    const uint8_t *cards = card_at(block_start(block));
    uintptr_t sums = 0;
    for (size_t at = 0; at < CARDS_PER_BLOCK; at += WORD_SIZE)
        sums += load_bytes(cards + at);
    return (sums * EACH_BYTE(1) >> (WORD_BITS - CHAR_BIT)) * CARD_SIZE;
}

/* `next` is the first cell that has not been passed whole yet. */
static void each_part_in(span *s, uintptr_t low, uintptr_t high, size_t *next, uint8_t required,
                         part_function *function, void *data)
{
    high = min_size(high, (uintptr_t)cells_end(s));
    if (low >= high)
        return;
    size_t words = s->cell_size / WORD_SIZE;
    bool whole = words <= WINDOW || s->kind->trace;
    size_t last = cell_index(s, high - 1);
    for (size_t index = max_size(*next, cell_index(s, low)); index <= last; index++) {
        /* Pairs with the store of a copy's mark in evacuate, so a copy is seen only when whole. */
        if ((__atomic_load_n(&s->marks[index], __ATOMIC_ACQUIRE) & required) != required)
            continue;
        char *cell = cell_start(s, index);
        if (whole)
            function(data, s, cell, 0, words);
        else
            function(data, s, cell, excess(low, (uintptr_t)cell) / WORD_SIZE,
                     min_size(words, (high - (uintptr_t)cell) / WORD_SIZE));
    }
    if (whole)
        *next = last + 1;
}

void tnr_each_marked_part(const char *low, size_t cards, part_function *function, void *data)
{
    size_t next = 0;
    each_part_in(tnr_space.blocks[block_number((uintptr_t)low)].head, (uintptr_t)low,
                 (uintptr_t)low + cards * CARD_SIZE, &next, OLD | MARKED, function, data);
}

void tnr_each_dirty_part(size_t block, part_function *function, void *data)
{
    span *s = tnr_space.blocks[block].head;
    if (!s || !s->kind->has_slots)
        return;
    size_t end = block + 1;
    if (s->kind->trace) {
        for (size_t earlier = block; earlier-- > first_block(s);)
            if (tnr_space.dirty_blocks[earlier])
                return;
        end = first_block(s) + s->block_count;
    }
    for (size_t next = 0; block < end; block++) {
        uintptr_t start = (uintptr_t)block_start(block);
        const uint8_t *cards = card_at(block_start(block));
        for (size_t from, to = 0;
             (from = find_nonzero(cards, to, CARDS_PER_BLOCK)) < CARDS_PER_BLOCK;) {
            to = find_zero(cards, from, CARDS_PER_BLOCK);
            each_part_in(s, start + from * CARD_SIZE, start + to * CARD_SIZE, &next,
                         sound_old_mark(s), function, data);
        }
    }
}

static void reset_block(size_t block)
{
    const span *s = tnr_space.blocks[block].head;
    uint8_t state = s && s->kind->always_dirty ? DIRTY : CLEAN;
    memset(card_at(block_start(block)), state, CARDS_PER_BLOCK);
    tnr_space.dirty_blocks[block] = state;
}

void tnr_cards_reset_span(const span *s)
{
    if (s->kind->has_slots)
        for (size_t i = 0; i < s->block_count; i++)
            reset_block(first_block(s) + i);
}

void tnr_cards_reset_dirty(void)
{
    for (size_t block = 0; (block = tnr_next_dirty_block(block)) < block_count(); block++)
        reset_block(block);
}
