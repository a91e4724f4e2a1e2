#include "heap/space.h"

#include "platform/error.h"
#include "platform/machine.h"
#include "platform/memory.h"

#define MIN_CAPACITY (16 * MB)
#define OVERREAD WORD_SIZE /* see bytes.h */
#define GROWTH_STEP (2 * MB)

/* Address space for each byte of heap: free blocks between large objects use up the one and not
 * the other. */
enum {
    ADDRESS_SLACK = 4,
    BYTE_TABLES = 4 /* with a byte for each block */
};

heap_space tnr_space;

static size_t blocks_in(size_t bytes)
{
    return bytes >> BLOCK_SHIFT;
}

/* A power of two, for the barrier's mask. */
static size_t card_count(size_t capacity)
{
    size_t count = CARDS_PER_BLOCK;
    while (count < capacity / CARD_SIZE)
        count *= 2;
    return count;
}

/* Marks and hashes, which are committed as the heap grows. */
static size_t cell_tables_size(size_t capacity)
{
    return blocks_in(capacity) * MARKS_PER_BLOCK * (1 + sizeof(uint32_t));
}

static size_t tables_size(size_t capacity)
{
    return cell_tables_size(capacity) + blocks_in(capacity) * (sizeof(span) + BYTE_TABLES) +
           card_count(capacity) + OVERREAD;
}

static bool reserve(size_t capacity)
{
    char *base = tnr_memory_reserve(capacity, GROWTH_STEP);
    uint8_t *tables = base ? tnr_memory_reserve(tables_size(capacity), GROWTH_STEP) : NULL;
    if (!tables) {
        tnr_memory_unmap(base, capacity);
        return false;
    }
    size_t blocks = blocks_in(capacity);
    tnr_space = (heap_space){.base = base, .capacity = capacity, .marks = tables};
    tnr_space.hashes = (uint32_t *)(tables + blocks * MARKS_PER_BLOCK);
    tnr_space.blocks = (span *)(tables + cell_tables_size(capacity));
    tnr_space.cards = (uint8_t *)(tnr_space.blocks + blocks);
    tnr_space.card_mask = card_count(capacity) - 1;
    tnr_space.dirty_blocks = tnr_space.cards + card_count(capacity);
    tnr_space.treatments = tnr_space.dirty_blocks + blocks;
    tnr_space.old_blocks = tnr_space.treatments + blocks;
    tnr_space.unwatched_blocks = tnr_space.old_blocks + blocks;
    /* The barrier may read any card. */
    if (tnr_memory_commit(tnr_space.blocks, tables_size(capacity) - cell_tables_size(capacity)))
        return true;
    tnr_space_close();
    return false;
}

tnr_status tnr_space_open(size_t wanted, size_t needed)
{
    size_t least = round_up(max_size(needed, MIN_CAPACITY), GROWTH_STEP);
    size_t share = tnr_address_space_share();
    size_t capacity = wanted < share / ADDRESS_SLACK ? wanted * ADDRESS_SLACK : share;
    for (;; capacity /= 2) {
        capacity = max_size(capacity / GROWTH_STEP * GROWTH_STEP, least);
        if (reserve(capacity))
            return TNR_OK;
        if (capacity == least)
            return tnr_fail(TNR_NO_MEMORY,
                            "cannot reserve %zu MB of address space for the heap; see ulimit -v",
                            least / MB);
    }
}

void tnr_space_close(void)
{
    tnr_memory_unmap(tnr_space.base, tnr_space.capacity);
    tnr_memory_unmap(tnr_space.marks, tables_size(tnr_space.capacity));
    tnr_space = (heap_space){0};
}

bool tnr_space_extend(size_t extent)
{
    size_t old = tnr_space.extent;
    if (extent <= old)
        return true;
    if (extent > tnr_space.capacity)
        return false;
    extent = round_up(extent, GROWTH_STEP);
    if (!tnr_memory_commit(tnr_space.marks + blocks_in(old) * MARKS_PER_BLOCK,
                           blocks_in(extent - old) * MARKS_PER_BLOCK + OVERREAD) ||
        !tnr_memory_commit(tnr_space.hashes + blocks_in(old) * MARKS_PER_BLOCK,
                           blocks_in(extent - old) * MARKS_PER_BLOCK * sizeof(uint32_t)) ||
        !tnr_memory_commit(tnr_space.base + old, extent - old) ||
        (tnr_space.executable && !tnr_memory_allow_execution(tnr_space.base + old, extent - old)))
        return false;
    /* Pairs with the load in block_count. */
    __atomic_store_n(&tnr_space.extent, extent, __ATOMIC_RELEASE);
    return true;
}
