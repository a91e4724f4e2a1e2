/* Only blocks with old references are protected. The nursery is written all over in every round,
 * and a fault for each of its pages would cost more than allocating in it. */
#include "collect/stores.h"

#include "collect/embedder.h"
#include "heap/bytes.h"
#include "heap/cards.h"
#include "heap/spans.h"
#include "platform/memory.h"
#include "platform/page_tracking.h"
#include "roots/roots.h"

static struct {
    bool no_barrier, tracking, watching;
    size_t written_bytes;
    bool distrusted; /* the work is put off because most children only call exec */
} stores;

static memory_range blocks_from(size_t first, size_t end)
{
    return (memory_range){block_start(first), block_start(end)};
}

static void start_tracking(void)
{
    stores.tracking = tnr_tracking_open(blocks_from(0, tnr_space.capacity >> BLOCK_SHIFT));
}

void tnr_stores_open(bool no_barrier, bool may_ask_kernel)
{
    stores = (__typeof__(stores)){.no_barrier = no_barrier};
    if (no_barrier && may_ask_kernel)
        start_tracking();
}

void tnr_stores_close(void)
{
    tnr_tracking_close();
}

bool tnr_stores_are_known(void)
{
    return !stores.no_barrier || stores.tracking;
}

bool tnr_pages_are_tracked(void)
{
    return stores.tracking;
}

static bool has_old_slots(size_t block)
{
    return tnr_space.old_blocks[block] && tnr_space.blocks[block].plan;
}

/* An embedder's objects stay where they are, so its nursery is the holes of sparse spans. */
static bool is_worth_watching(size_t block)
{
    return has_old_slots(block) && !(tnr_embedder && is_mostly_free(tnr_space.blocks[block].head));
}

static void dirty_written(memory_range written)
{
    size_t end = block_number((uintptr_t)written.high - 1) + 1;
    for (size_t block = block_number((uintptr_t)written.low);
         (block = find_nonzero(tnr_space.old_blocks, block, end)) < end; block++) {
        if (!has_old_slots(block))
            continue;
        memory_range whole = blocks_from(block, block + 1);
        char *low = written.low > whole.low ? written.low : whole.low;
        char *high = written.high < whole.high ? written.high : whole.high;
        tnr_cards_set(low, high, DIRTY);
        stores.written_bytes += is_worth_watching(block) ? (size_t)(high - low) : 0;
        tnr_space.dirty_blocks[block] = DIRTY;
    }
}

size_t tnr_gather_stores(bool for_full)
{
    if (for_full && stores.no_barrier && !stores.watching && !stores.distrusted)
        return 0;
    stores.written_bytes = 0;
    bool known =
        !stores.no_barrier || tnr_tracking_scan(blocks_from(0, block_count()), dirty_written);
    if (!known && stores.tracking) {
        tnr_tracking_close();
        start_tracking();
    }
    if (!known || stores.distrusted)
        tnr_cards_dirty_all();
    if (stores.distrusted)
        tnr_handles_distrust();
    stores.distrusted = false;
    return stores.watching ? stores.written_bytes / tnr_page_size() : 0;
}

void tnr_note_unwatched(void)
{
    if (!stores.watching)
        return;
    for (size_t block = 0; (block = tnr_next_dirty_block(block)) < block_count(); block++)
        tnr_space.unwatched_blocks[block] = true;
    for (const span *s = tnr_spans_in_use(); s; s = s->next)
        memset(&tnr_space.unwatched_blocks[first_block(s)], true, s->block_count);
}

void tnr_watch_old_blocks(void)
{
    uint8_t *unwatched = tnr_space.unwatched_blocks;
    if (stores.tracking && !stores.watching)
        memset(unwatched, true, block_count());
    stores.watching = stores.tracking;
    for (size_t first = 0;
         stores.tracking &&
         (first = find_nonzero(unwatched, first, block_count())) < block_count();) {
        size_t end = first;
        while (end < block_count() && unwatched[end] && is_worth_watching(end))
            end++;
        if (end > first)
            tnr_tracking_protect(blocks_from(first, end), true);
        end = max_size(end, first + 1);
        memset(&unwatched[first], false, end - first);
        first = end;
    }
}

void tnr_stop_watching(void)
{
    if (stores.watching)
        tnr_tracking_protect(blocks_from(0, block_count()), false);
    stores.watching = false;
}

void tnr_distrust_stores(void)
{
    stores.distrusted = true;
    tnr_tracking_close();
}
