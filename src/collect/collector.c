#include "collect/collector.h"

#include <errno.h>

#include "collect/lost_stores.h"
#include "collect/policy.h"
#include "collect/statistics.h"
#include "collect/sweep.h"
#include "collect/trace.h"
#include "collect/verify.h"
#include "heap/pool.h"
#include "platform/error.h"
#include "platform/machine.h"
#include "roots/roots.h"
#include "thread/world.h"

enum {
    STRESS_MINORS_PER_FULL = 3
};

size_t tnr_stress_interval;

/* Guarded by the world lock. */
static struct {
    bool verify, log;
    size_t old_bytes;
    uint64_t resumed_at;
    _Atomic uint64_t budget_number;
} collector;

typedef struct {
    collection_plan plan;
    bool thorough; /* compact until it frees no more, and release what is free */
    void (*afterwards)(void *);
    void *data;
    uint64_t requested_at;
} collection;

uint64_t tnr_budget_number(void)
{
    return atomic_load(&collector.budget_number);
}

static void verify_or_abort(const char *when)
{
    if (collector.verify && tnr_verify_stopped() != TNR_OK)
        FATAL("%s a collection: %s", when, tnr_error_message());
}

static void collect_once(const collection_plan *plan, uint64_t started_at)
{
    collection_outcome outcome = {.full = plan->full,
                                  .mutator_time = started_at - collector.resumed_at,
                                  .unreached = tnr_allocators_settle(true)};
    outcome.allocated = excess(tnr_spans_handed_out(), outcome.unreached);
    tnr_recover_stores();
    verify_or_abort("before");

    outcome.compacted = tnr_condemn(plan);
    outcome.blocks_before = tnr_pool_taken();
    size_t moved = tnr_trace(&(trace_settings){plan->full, plan->copy_limit});
    tnr_allocators_settle(true);
    uint64_t traced_at = tnr_now();
    outcome.swept = tnr_sweep(plan->full, tnr_stress_interval != 0, collector.old_bytes);
    tnr_age_handles();
    tnr_age_pins();
    verify_or_abort("after");

    collector.resumed_at = tnr_now();
    outcome.pause = collector.resumed_at - started_at;
    outcome.sweep_time = collector.resumed_at - traced_at;
    collector.old_bytes = outcome.swept.old_bytes;
    tnr_policy_learn(&outcome);
    tnr_count_collection(&outcome, moved, tnr_work_was_helped(), collector.log);
}

static void collect_stopped(void *argument)
{
    const collection *c = argument;
    collect_once(&c->plan, c->requested_at);
    /* Only now is it known which spans are sparse. In a full heap each pass makes room for a
     * larger. */
    for (size_t before = SIZE_MAX;
         c->plan.full && tnr_pool_taken() < before && tnr_policy_wants_compaction(c->thorough);) {
        before = tnr_pool_taken();
        collect_once(&(collection_plan){true, MOVE_SPARSE, SIZE_MAX}, tnr_now());
    }
    if (c->thorough)
        tnr_pool_trim(0);
    if (c->afterwards)
        c->afterwards(c->data);
    atomic_fetch_add(&collector.budget_number, 1);
}

/* Called with the world lock. */
static tnr_status collect(thread *self, collection c)
{
    int saved_errno = errno;
    cpu_float_state float_state = cpu_get_float_state();
    cpu_set_float_state(CPU_DEFAULT_FLOAT_STATE);
    tnr_work_hire_helpers();
    c.requested_at = tnr_now();
    tnr_status status = tnr_world_stop(self, collect_stopped, &c);
    if (status == TNR_OK)
        tnr_count_pause(tnr_now() - c.requested_at);
    else
        tnr_count_stall(collector.log);
    cpu_set_float_state(float_state);
    errno = saved_errno;
    return status;
}

static collection moving_all(bool full)
{
    return (collection){.plan = {full, MOVE_ALL, SIZE_MAX}};
}

static tnr_status collect_if_unchanged(thread *self, void *budget_number)
{
    if (*(uint64_t *)budget_number != tnr_budget_number())
        return TNR_OK;
    tnr_status status =
        collect(self, (collection){.plan = tnr_policy_plan(tnr_policy_wants_full())});
    if (status == TNR_STALLED) {
        /* The program can go on in a larger heap. */
        tnr_policy_postpone();
        atomic_fetch_add(&collector.budget_number, 1);
    }
    return status;
}

tnr_status tnr_collect_for_budget(thread *self, uint64_t budget_number)
{
    return tnr_with_world_lock(self, collect_if_unchanged, &budget_number);
}

void tnr_collect_if_owed(thread *self)
{
    if (tnr_stress_interval)
        tnr_collect_for_stress(self);
    else
        tnr_collect_for_budget(self, self->spent_budget);
}

static tnr_status collect_as_given(thread *self, void *c)
{
    return collect(self, *(collection *)c);
}

void tnr_collect_for_stress(thread *self)
{
    collection c = moving_all(tnr_budget_number() % (STRESS_MINORS_PER_FULL + 1) == 0);
    tnr_with_world_lock(self, collect_as_given, &c);
}

tnr_status tnr_collect_for_memory(thread *self, void (*take)(void *), void *data)
{
    collection c = {
        {true, MOVE_SPARSE, SIZE_MAX}, .thorough = true, .afterwards = take, .data = data};
    return tnr_with_world_lock(self, collect_as_given, &c);
}

static tnr_status collect_as_asked(thread *self, void *argument)
{
    tnr_collection which = *(tnr_collection *)argument;
    collection c = moving_all(which != TNR_COLLECT_MINOR);
    c.thorough = which == TNR_COLLECT_COMPACT;
    if (which != TNR_COLLECT_COMPACT && !tnr_stress_interval)
        c.plan = tnr_policy_plan(which == TNR_COLLECT_FULL);
    return collect(self, c);
}

tnr_status tnr_collect(tnr_thread *self, tnr_collection which)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "collect");
    if (status != TNR_OK)
        return status;
    if ((unsigned)which > TNR_COLLECT_COMPACT)
        return tnr_fail(TNR_INVALID, "%d is not a tnr_collection", (int)which);
    return tnr_with_world_lock(thread_of(self), collect_as_asked, &which);
}

tnr_status tnr_collector_open(const tnr_options *options)
{
    collector = (__typeof__(collector)){
        .verify = options->verify, .log = options->log, .resumed_at = tnr_now()};
    tnr_stress_interval = options->stress;
    tnr_statistics_reset();
    tnr_policy_open(options);
    return tnr_work_open(options->tracers, tnr_trace_drain);
}

void tnr_collector_close(void)
{
    tnr_work_close();
}
