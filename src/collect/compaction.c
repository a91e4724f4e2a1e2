#include "collect/compaction.h"

#include "collect/condemn.h"
#include "collect/sweep.h"
#include "heap/cards.h"
#include "heap/pool.h"
#include "heap/spans.h"

#define LEAST_STEP (8 * KB)
#define FIRST_STEP (64 * KB)
#define LARGEST_STEP (4 * MB)

enum {
    MAX_SPANS = 1024,
    MAX_REFERRERS = 16384, /* past that the step is called off, so that its pause is bounded */
    SPARSE_SHARE = 4       /* a span is sparse if at most one part in this many is live */
};

static struct {
    span *spans[MAX_SPANS];
    size_t span_count, live_bytes;
    size_t step;         /* live bytes to move in one pause */
    size_t first_block;  /* where the search starts, so that pinned spans are not chosen for ever */
    size_t sparse_bytes; /* free in all the sparse spans of this sweep */
    size_t futile_steps, taken_before;
    _Atomic size_t referrer_count;
    const word *referrers[MAX_REFERRERS];
} compaction;

void tnr_forget_compaction(void)
{
    compaction.span_count = compaction.live_bytes = compaction.sparse_bytes = 0;
    compaction.referrer_count = 0;
}

void tnr_compaction_open(void)
{
    tnr_forget_compaction();
    compaction.step = FIRST_STEP;
    compaction.first_block = compaction.futile_steps = 0;
}

bool tnr_consider_for_compaction(span *s)
{
    if (!can_move(s) || !s->old_count || s->old_count > s->cell_count / SPARSE_SHARE)
        return false;
    compaction.sparse_bytes += s->free_count * s->cell_size;
    if (first_block(s) < compaction.first_block || compaction.span_count == MAX_SPANS ||
        compaction.live_bytes >= compaction.step)
        return false;
    compaction.spans[compaction.span_count++] = s;
    compaction.live_bytes += s->old_count * s->cell_size;
    return true;
}

bool tnr_choose_compaction(void)
{
    take_lock(&tnr_heap_lock);
    size_t taken = tnr_pool_taken() * BLOCK_SIZE;
    bool sparse = compaction.sparse_bytes > taken / SPARSE_SHARE;
    bool urgent =
        compaction.sparse_bytes > max_size(taken / 2, 16 * MB) && compaction.futile_steps < 8;
    compaction.first_block = 0;
    for (size_t i = 0; i < compaction.span_count; i++) {
        span *s = compaction.spans[i];
        if (sparse) {
            set_treatment(tnr_space.old_blocks, s, EVACUATE);
            compaction.first_block = max_size(compaction.first_block, first_block(s) + 1);
        } else {
            tnr_span_file(s);
        }
    }
    if (!sparse)
        tnr_forget_compaction();
    drop_lock(&tnr_heap_lock);
    return urgent;
}

void tnr_remember_referrer(const word *slot)
{
    size_t block = block_number((uintptr_t)slot);
    /* Roots are all read again, and so are the objects that move. */
    if (block >= block_count() || tnr_space.old_blocks[block] & EVACUATE ||
        compaction.referrer_count > MAX_REFERRERS)
        return;
    size_t index = compaction.referrer_count++;
    if (index < MAX_REFERRERS)
        compaction.referrers[index] = slot;
}

bool tnr_begin_compaction(void)
{
    bool feasible = compaction.referrer_count <= MAX_REFERRERS;
    bool any = compaction.span_count != 0;
    for (size_t i = 0; i < compaction.span_count; i++) {
        set_treatment(tnr_space.old_blocks, compaction.spans[i], MARK_IN_PLACE);
        if (feasible)
            tnr_rejuvenate(compaction.spans[i]);
    }
    for (size_t i = 0; feasible && i < compaction.referrer_count; i++)
        remember_store(compaction.referrers[i]);
    if (!feasible) {
        compaction.step = max_size(compaction.step / 4, LEAST_STEP);
        compaction.futile_steps++;
    }
    compaction.taken_before = tnr_pool_taken();
    tnr_forget_compaction();
    return feasible && any;
}

void tnr_end_compaction(uint64_t duration, uint64_t goal)
{
    if (duration > goal)
        compaction.step = max_size(compaction.step / 3 * 2, LEAST_STEP);
    else if (duration < goal / 2)
        compaction.step = min_size(compaction.step / 2 * 3, LARGEST_STEP);
    compaction.futile_steps =
        tnr_pool_taken() < compaction.taken_before ? 0 : compaction.futile_steps + 1;
}
