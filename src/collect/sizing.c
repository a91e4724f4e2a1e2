#include "collect/sizing.h"

#include <stdatomic.h>

#include "collect/embedder.h"
#include "collect/sweep.h"
#include "heap/pool.h"

/* With the tables beside it, the heap stays within twice the live data plus 16 MB. */
#define GROWTH 1.7
#define BASE_HEAP (11 * MB)

enum {
    NURSERY_PER_ROOT_BYTE = 2
};

heap_size tnr_size;

static struct {
    size_t min_heap, basis, root_bytes;
    size_t whole_room; /* room that must be in empty blocks, because the holes were of no use */
    _Atomic ptrdiff_t foreign;
    /* The least since the last full collection, since finalizers free it only later. That much is
     * live. */
    _Atomic size_t foreign_floor;
} sizing;

size_t tnr_foreign_bytes(void)
{
    ptrdiff_t bytes = sizing.foreign;
    return bytes > 0 ? (size_t)bytes : 0;
}

void tnr_count_foreign(ptrdiff_t bytes)
{
    sizing.foreign += bytes;
    if (bytes < 0)
        sizing.foreign_floor = min_size(sizing.foreign_floor, tnr_foreign_bytes());
}

void tnr_set_root_bytes(size_t bytes)
{
    sizing.root_bytes = bytes;
}

size_t tnr_least_nursery(void)
{
    return NURSERY_PER_ROOT_BYTE * sizing.root_bytes;
}

size_t tnr_room(void)
{
    size_t foreign_limit = (size_t)((double)sizing.foreign_floor * GROWTH);
    size_t own = excess(tnr_size.limit, tnr_old_bytes());
    return min_size(own, excess(own + foreign_limit, tnr_foreign_bytes()));
}

size_t tnr_empty_room(void)
{
    return excess(tnr_size.block_limit, tnr_pool_taken()) * BLOCK_SIZE;
}

void tnr_resize_heap(size_t live, bool was_short_of_blocks)
{
    /* Live data that swings keeps the room that its peak earned. */
    sizing.basis = max_size(live, min_size(sizing.basis, 2 * live));
    sizing.foreign_floor = tnr_foreign_bytes();
    /* What was promoted during a concurrent mark is not counted as live, but may be. */
    size_t wanted =
        max_size((size_t)((double)sizing.basis * GROWTH) + BASE_HEAP + tnr_least_nursery(),
                 tnr_old_bytes() + tnr_old_bytes() / 4);
    if (tnr_embedder)
        wanted = tnr_embedder->heap_size(live, tnr_old_bytes_without_slots());
    wanted = max_size(wanted, sizing.min_heap);
    tnr_size.live = live;
    tnr_size.overshoot = min_size(tnr_size.overshoot, live / 2 / BLOCK_SIZE);
    tnr_size.limit =
        min_size(wanted, (tnr_pool_taken() + tnr_pool_available(WITHOUT_RESERVE)) * BLOCK_SIZE);
    size_t room = tnr_size.first_room = tnr_room();

    /* Holes may be of kinds and sizes that nobody wants. Then the room must be in whole blocks, and
     * enough of them to pay for walking the others. */
    size_t taken = tnr_pool_taken() * BLOCK_SIZE;
    if (was_short_of_blocks)
        sizing.whole_room = max_size(2 * sizing.whole_room, room / 3);
    else
        sizing.whole_room -= sizing.whole_room / 8;
    sizing.whole_room = min_size(sizing.whole_room, max_size(room, taken / 4));
    if (tnr_embedder)
        sizing.whole_room = 0;
    tnr_size.block_limit =
        max_size(tnr_size.limit, taken + max_size(sizing.whole_room, room / 32)) / BLOCK_SIZE;
}

void tnr_raise_heap_size(size_t bytes)
{
    sizing.min_heap = max_size(sizing.min_heap, bytes);
    tnr_resize_heap(tnr_size.live, false);
}

void tnr_sizing_open(size_t min_heap)
{
    sizing = (__typeof__(sizing)){.min_heap = min_heap};
    tnr_size = (heap_size){0};
    tnr_resize_heap(0, false);
}
