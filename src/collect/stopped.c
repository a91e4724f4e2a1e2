#include "collect/stopped.h"
#include "collect/root_set.h"

#include "collect/compaction.h"
#include "collect/cycle.h"
#include "collect/embedder.h"
#include "collect/ephemerons.h"
#include "collect/evacuate.h"
#include "collect/finalizers.h"
#include "collect/policy.h"
#include "collect/sizing.h"
#include "collect/statistics.h"
#include "collect/stores.h"
#include "collect/trace.h"
#include "collect/verify.h"
#include "collect/work.h"
#include "heap/cards.h"
#include "heap/pool.h"
#include "platform/error.h"
#include "platform/machine.h"
#include "roots/fibers.h"
#include "roots/roots.h"

static struct {
    bool verify;
    _Atomic uint64_t ended_at;
    uint64_t attempts; /* to complete this mark */
    work_pile ephemerons;
} stopped;

void tnr_stopped_open(const tnr_options *options)
{
    stopped.verify = options->verify;
    stopped.ended_at = tnr_now();
}

uint64_t tnr_last_collection_time(void)
{
    return stopped.ended_at;
}

static void verify_or_abort(const char *when)
{
    if (stopped.verify && tnr_verify_stopped() != TNR_OK)
        FATAL("%s: %s", when, tnr_error_message());
}

/* Weak references break before finalizers revive their objects. What those revive may have weak
 * references of its own. */
static void trace_to_the_end(tracer *first, bool only_recent)
{
    tnr_trace_finish(first, false);
    if (tnr_embedder)
        tnr_embedder->settle(first, only_recent);
    tnr_settle_ephemerons(first);
    if (tnr_find_due_finalizers(first, only_recent)) {
        tnr_trace_finish(first, false);
        tnr_settle_ephemerons(first);
    }
}

/* Returns the bytes copied. */
static size_t trace(const collection_plan *plan, bool only_recent)
{
    const trace_view view = tnr_view_of(tnr_space.treatments, plan->full ? MARKED : OLD | MARKED, 0,
                                        &stopped.ephemerons);
    tnr_evacuation_begin(plan->copy_limit);
    tracer *first = tnr_work_begin(&view);
    first->visitor.visit = tnr_trace_slot;
    size_t root_bytes = tnr_embedder ? tnr_embedder->trace_roots(first, only_recent) : 0;
    tnr_set_root_bytes(root_bytes + tnr_trace_roots(first, only_recent));
    if (!plan->full) {
        for (size_t block = 0; (block = tnr_next_dirty_block(block)) < block_count(); block++)
            push_work(first, block_start(block), PLAN_CARDS);
        tnr_push_logged_slots(first);
    }
    trace_to_the_end(first, only_recent);
    tnr_pile_clear(&stopped.ephemerons, 0);
    size_t moved = tnr_evacuation_report(first);
    tnr_allocators_settle(true);
    return moved;
}

/* Condemns, traces and sweeps. Returns the bytes copied. */
static size_t reclaim(const collection_plan *plan, bool only_recent, collection_outcome *outcome)
{
    size_t moved = 0;
    outcome->blocks_before = tnr_pool_taken();
    if (plan->untraced) {
        tnr_mark_all_young();
    } else {
        outcome->compacted = tnr_condemn(plan);
        moved = trace(plan, only_recent);
    }
    uint64_t traced_at = tnr_now();
    tnr_note_unwatched();
    outcome->swept = tnr_sweep(plan->full);
    tnr_cycle_note_roots();
    tnr_age_handles();
    tnr_age_pins();
    tnr_age_fibers();
    outcome->sweep_time = tnr_now() - traced_at;
    return moved;
}

static void complete_mark(void)
{
    tracer *first = tnr_work_begin(tnr_cycle_view());
    if (tnr_cycle_dropped_work())
        tnr_trace_again(first);
    trace_to_the_end(first, false);
    tnr_policy_cycle_marked();
    tnr_cycle_begin_sweep();
    verify_or_abort("after a concurrent mark");

    uint64_t start = tnr_now();
    if (tnr_begin_compaction()) {
        tnr_count_moved(reclaim(&(collection_plan){.moves = MOVE_ALL, .copy_limit = SIZE_MAX},
                                false, &(collection_outcome){0}));
        tnr_end_compaction(tnr_now() - start, tnr_pause_goal());
        verify_or_abort("after a step of compaction");
    }
}

void tnr_conclude_cycle(void)
{
    if (tnr_cycle_phase() != SWEEPING || !tnr_sweep_is_done())
        return;
    tnr_policy_cycle_ended(tnr_choose_compaction());
    tnr_count_cycle();
    tnr_cycle_rest();
}

/* Each attempt that fails is given longer, so the mark ends however fast the program changes the
 * heap. */
static void advance_cycle(bool was_out_of_work, bool begin)
{
    bool far_behind = tnr_old_bytes() > tnr_size.limit + tnr_size.limit / 2;
    if (tnr_cycle_phase() == MARKING && (was_out_of_work || far_behind)) {
        if (tnr_cycle_try_to_complete(tnr_after(tnr_pause_goal() / 4 * ++stopped.attempts)))
            complete_mark();
    } else if (tnr_cycle_phase() == RESTING && (begin || tnr_policy_wants_cycle())) {
        stopped.attempts = 0;
        tnr_policy_cycle_begun();
        tnr_cycle_begin();
    }
}

/* What a minor collection would scan besides the survivors. It stops counting past `enough`. */
static size_t bytes_to_scan(size_t enough)
{
    size_t bytes = 0;
    for (const span *s = tnr_spans_in_use(); s; s = s->next)
        bytes += s->plan && s->cell_count == 1 ? s->cell_size : 0;
    for (size_t block = 0; bytes <= enough && (block = tnr_next_dirty_block(block)) < block_count();
         block++)
        bytes += tnr_dirty_bytes(block);
    return bytes;
}

void tnr_collect_stopped(const collection_plan *given, uint64_t started_at, bool begin_cycle)
{
    size_t written_pages = tnr_gather_stores(given->full);
    collection_plan chosen = *given, *plan = &chosen;
    if (plan->scan_limit && !plan->untraced)
        plan->untraced = bytes_to_scan(plan->scan_limit) > plan->scan_limit;
    collection_outcome outcome = {.full = plan->full,
                                  .untraced = plan->untraced,
                                  .written_pages = written_pages,
                                  .early = tnr_spans_budget_expired(),
                                  .mutator_time = started_at - stopped.ended_at,
                                  .unreached = tnr_allocators_settle(true)};
    outcome.allocated = excess(tnr_spans_handed_out(), outcome.unreached);
    verify_or_abort("before a collection");
    bool was_out_of_work = tnr_cycle_is_out_of_work();
    if (plan->full) {
        tnr_cycle_abandon();
    } else {
        tnr_conclude_cycle();
        tnr_cycle_note_stores();
    }
    size_t moved = reclaim(plan, !plan->full, &outcome);
    verify_or_abort("after a collection");
    outcome.pause = tnr_now() - started_at;
    tnr_policy_learn(&outcome);
    tnr_count_collection(&outcome, moved, !plan->untraced && tnr_work_was_helped());
    if (!plan->full)
        advance_cycle(was_out_of_work, begin_cycle);
    tnr_policy_set_budget();
    if (tnr_policy_expects_minor())
        tnr_watch_old_blocks();
    else
        tnr_stop_watching();
    stopped.ended_at = tnr_now();
}
