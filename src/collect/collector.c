#include "collect/collector.h"

#include <errno.h>

#include "collect/background.h"
#include "collect/compaction.h"
#include "collect/cycle.h"
#include "collect/embedder.h"
#include "collect/ephemerons.h"
#include "collect/finalizers.h"
#include "collect/pacing.h"
#include "collect/policy.h"
#include "collect/root_set.h"
#include "collect/sizing.h"
#include "collect/statistics.h"
#include "collect/stopped.h"
#include "collect/stores.h"
#include "collect/trace.h"
#include "collect/work.h"
#include "heap/pool.h"
#include "platform/error.h"
#include "platform/machine.h"
#include "thread/world.h"

#define WORTH_THREADS (3 * MB)

enum {
    STRESS_MINORS_PER_FULL = 3
};

size_t tnr_stress_interval;
const embedder *tnr_embedder;

static _Atomic uint64_t current_budget;
static atomic_bool threads_were_started;

static const collection_plan thinning = {
    .full = true, .moves = MOVE_SPARSE, .copy_limit = SIZE_MAX};

typedef struct {
    collection_plan plan;
    bool thorough; /* compact until it frees no more, and release what is free */
    bool begin_cycle;
    void (*afterwards)(void *);
    void *data;
    uint64_t requested_at;
} collection;

uint64_t tnr_budget_number(void)
{
    return current_budget;
}

static void collect_stopped(void *argument)
{
    const collection *c = argument;
    take_lock(&tnr_background_lock);
    tnr_collect_stopped(&c->plan, c->requested_at, c->begin_cycle);
    /* Only now is it known which spans are sparse. In a full heap each pass makes room for a
     * larger. */
    for (size_t before = SIZE_MAX;
         c->plan.full && tnr_pool_taken() < before && tnr_policy_wants_compaction(c->thorough);) {
        before = tnr_pool_taken();
        tnr_collect_stopped(&thinning, tnr_now(), false);
    }
    if (c->afterwards)
        c->afterwards(c->data);
    current_budget++;
    drop_lock(&tnr_background_lock);
}

/* The policy computes with doubles, under whatever modes the client has set. */
typedef struct {
    int error_number;
    cpu_float_state float_state;
} client_state;

static client_state set_client_aside(void)
{
    client_state client = {errno, cpu_get_float_state()};
    cpu_set_float_state(CPU_DEFAULT_FLOAT_STATE);
    return client;
}

static void restore_client(const client_state *client)
{
    cpu_set_float_state(client->float_state);
    errno = client->error_number;
}

#define WITHOUT_CLIENT_STATE \
    __attribute__((cleanup(restore_client), unused)) const client_state client = set_client_aside()

static tnr_status start_threads(thread *self, void *unused)
{
    (void)self, (void)unused;
    threads_were_started = true;
    tnr_work_hire_helpers();
    tnr_background_start();
    return TNR_OK;
}

void tnr_start_threads_if_worthwhile(thread *self)
{
    if (!threads_were_started && tnr_pool_taken() * BLOCK_SIZE >= WORTH_THREADS)
        tnr_with_world_lock(self, start_threads, NULL);
}

/* Called with the world lock. */
static tnr_status collect(thread *self, collection c)
{
    start_threads(self, NULL);
    tnr_announce_pause(c.plan.full);
    uintptr_t finalizer_news = tnr_finalizer_news;
    c.requested_at = tnr_now();
    tnr_status status =
        (tnr_embedder ? tnr_embedder->stop : tnr_world_stop)(self, collect_stopped, &c);
    tnr_count_pause(c.plan.full, tnr_now() - c.requested_at, status == TNR_OK);
    if (tnr_finalizer_news != finalizer_news)
        tnr_thread_hooks.wake(&tnr_finalizer_news, SIZE_MAX);
    if ((tnr_cycle_phase() != RESTING && tnr_world_has_spare_processor()) ||
        tnr_pool_has_surplus() || c.begin_cycle)
        tnr_background_summon();
    return status;
}

static collection moving_all(bool full)
{
    return (collection){.plan = {.full = full, .moves = MOVE_ALL, .copy_limit = SIZE_MAX}};
}

static tnr_status collect_if_unchanged(thread *self, void *budget_number)
{
    if (*(uint64_t *)budget_number != tnr_budget_number())
        return TNR_OK;
    WITHOUT_CLIENT_STATE;
    tnr_status status = collect(self, (collection){.plan = tnr_policy_due_plan()});
    if (status == TNR_STALLED) {
        /* The program can go on in a larger heap. */
        tnr_policy_postpone();
        current_budget++;
    }
    return status;
}

/* A thread that is not attached would run on in the next stop, which reads what is learnt. */
static void learn_frames(const thread *self)
{
    const tnr_frame_source *source = tnr_frames;
    if (self && source && source->has_questions()) {
        WITHOUT_CLIENT_STATE;
        source->learn();
    }
}

static void walk_stacks(void *unused)
{
    (void)unused;
    tnr_walk_stacks(&(stack_reader){0}, true);
}

static tnr_status rehearse(thread *self, void *unused)
{
    return tnr_world_stop(self, walk_stacks, unused);
}

/* Frames that are not known make a stack conservative for once. That is good enough for a routine
 * collection. Before any other, the stacks are walked just to learn them. */
static tnr_status with_locks(thread *self, bool is_routine,
                             tnr_status (*function)(thread *, void *), void *argument)
{
    if (tnr_embedder && !tnr_embedder->admit(is_routine))
        return tnr_fail(TNR_STALLED, "collection is disabled");
    if (self && tnr_frames && !is_routine && tnr_with_world_lock(self, rehearse, NULL) == TNR_OK)
        learn_frames(self);
    tnr_status status = tnr_with_world_lock(self, function, argument);
    if (tnr_embedder)
        tnr_embedder->dismiss();
    learn_frames(self);
    return status;
}

tnr_status tnr_collect_for_budget(thread *self, uint64_t budget_number)
{
    return with_locks(self, true, collect_if_unchanged, &budget_number);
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
    WITHOUT_CLIENT_STATE;
    return collect(self, *(collection *)c);
}

void tnr_collect_for_stress(thread *self)
{
    collection c = moving_all(tnr_budget_number() % (STRESS_MINORS_PER_FULL + 1) == 0);
    with_locks(self, false, collect_as_given, &c);
}

tnr_status tnr_collect_for_memory(thread *self, void (*take)(void *), void *data)
{
    collection c = {.plan = thinning, .thorough = true, .afterwards = take, .data = data};
    return with_locks(self, false, collect_as_given, &c);
}

void tnr_conclude_cycle_if_swept(void)
{
    tnr_world_lock(NULL);
    tnr_conclude_cycle();
    tnr_announce_cycle();
    take_lock(&tnr_heap_lock);
    tnr_pool_set_goal(tnr_size.block_limit + tnr_size.overshoot);
    drop_lock(&tnr_heap_lock);
    tnr_world_unlock();
}

static tnr_status collect_as_asked(thread *self, void *argument)
{
    WITHOUT_CLIENT_STATE;
    tnr_collection which = *(tnr_collection *)argument;
    bool concurrent = which == TNR_COLLECT_CONCURRENT && tnr_stores_are_known();
    bool full = which != TNR_COLLECT_MINOR && !concurrent;
    collection c = moving_all(full);
    c.thorough = which == TNR_COLLECT_COMPACT;
    c.begin_cycle = concurrent;
    if (!c.thorough && !tnr_stress_interval)
        c.plan = tnr_policy_plan(full);
    tnr_status status = collect(self, c);
    /* The world lock keeps a fork out meanwhile. */
    if (c.thorough) {
        take_lock(&tnr_heap_lock);
        tnr_pool_set_goal(0);
        drop_lock(&tnr_heap_lock);
    }
    while (full && tnr_pool_release_some(&tnr_heap_lock))
        continue;
    return status;
}

tnr_status tnr_collect(tnr_thread *self, tnr_collection which)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "collect");
    if (status != TNR_OK)
        return status;
    if ((unsigned)which > TNR_COLLECT_CONCURRENT)
        return tnr_fail(TNR_INVALID, "%d is not a tnr_collection", (int)which);
    return with_locks(thread_of(self), false, collect_as_asked, &which);
}

tnr_status tnr_add_foreign_bytes(tnr_thread *self, ptrdiff_t bytes)
{
    IN_RUNTIME;
    tnr_status status = check_caller(self, "count foreign memory");
    if (status == TNR_OK && thread_of(self)->announces)
        status = tnr_refuse_caller(self, "count foreign memory");
    if (status != TNR_OK)
        return status;
    tnr_count_foreign(bytes);
    if (bytes <= 0)
        return TNR_OK;
    if (!self->atomic_depth)
        tnr_pay_for(thread_of(self), (size_t)bytes);
    tnr_atomic_begin(self);
    thread_of(self)->spent_budget = tnr_budget_number();
    if (tnr_spans_charge((size_t)bytes))
        set_interrupted(thread_of(self), COLLECTION_OWED);
    tnr_atomic_end(self);
    return TNR_OK;
}

tnr_status tnr_collector_open(const tnr_options *options)
{
    WITHOUT_CLIENT_STATE;
    tnr_stress_interval = options->stress;
    threads_were_started = false;
    tnr_stopped_open(options);
    tnr_statistics_open(options->log);
    tnr_stores_open(options->no_barrier, !options->no_page_tracking);
    tnr_sweep_open(options->stress != 0);
    tnr_compaction_open();
    tnr_policy_open(options);
    tnr_status status = tnr_work_open(options->tracers, tnr_trace_drain);
    if (status == TNR_OK)
        status = tnr_cycle_open(options->tracers + 1);
    if (status == TNR_OK)
        status = tnr_ephemerons_open();
    return status == TNR_OK ? tnr_finalizers_open() : status;
}

void tnr_collector_close(void)
{
    tnr_work_close();
    tnr_cycle_close();
    tnr_ephemerons_close();
    tnr_stores_close();
}
