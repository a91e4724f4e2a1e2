#include "collect/background.h"

#include <sched.h>

#include "collect/collector.h"
#include "collect/cycle.h"
#include "collect/embedder.h"
#include "collect/policy.h"
#include "collect/stopped.h"
#include "collect/sweep.h"
#include "collect/work.h"
#include "heap/pool.h"
#include "platform/machine.h"
#include "platform/memory.h"
#include "platform/native_thread.h"
#include "thread/world.h"

#define STACK (256 * KB)
#define SLICE TNR_MILLISECOND
#define PATIENCE                                                                              \
    (5 * TNR_MILLISECOND) /* for a thread that allocates to run the stop, which then needs no \
                             signal */
#define WORTH_TOUCHING (64 * MB)
#define IDLE_AFTER (2 * TNR_SECOND)
#define TICK (500 * TNR_MILLISECOND)

futex_lock tnr_background_lock;

static struct {
    pthread_t thread;
    bool tried, started;
    int avoided_processor; /* plus one */
    _Atomic uint32_t summons;
    atomic_bool asleep, hinted, dismissed;
} background;

/* A small heap is collected in stops, which this would lengthen by competing with the helpers. An
 * embedder's clients gain more than that. */
static bool should_touch_memory(void)
{
    return tnr_pool_runs_low() && tnr_world_has_spare_processor() &&
           (tnr_embedder || tnr_pool_taken() * BLOCK_SIZE > WORTH_TOUCHING);
}

/* A stop uses the pool without the heap lock. */
static void lock_pool(void)
{
    take_lock(&tnr_background_lock);
    take_lock(&tnr_heap_lock);
}

static void unlock_pool(void)
{
    drop_lock(&tnr_heap_lock);
    drop_lock(&tnr_background_lock);
}

/* Page faults can take milliseconds, so no stop waits for this. A child forked meanwhile goes
 * without those few blocks. */
static bool touch_new_memory(void)
{
    size_t first = 0;
    lock_pool();
    size_t count = tnr_pool_lend_untouched(&first);
    unlock_pool();
    if (!count)
        return false;
    tnr_memory_populate(block_start(first), count * BLOCK_SIZE);
    for (size_t block = first; block < first + count; block++)
        tnr_space.marks[block * MARKS_PER_BLOCK] = 0;
    lock_pool();
    tnr_pool_add_resident(first, count);
    unlock_pool();
    return true;
}

/* Returns whether there may be more. */
static bool work_for_a_slice(bool may_compete)
{
    if (should_touch_memory() && touch_new_memory())
        return true;
    take_lock(&tnr_background_lock);
    uint64_t deadline = tnr_after(SLICE);
    bool more = may_compete && tnr_cycle_mark(deadline);
    while (may_compete && tnr_cycle_phase() == SWEEPING && (more = tnr_sweep_some()) &&
           !tnr_world_is_stopping() && tnr_now() < deadline)
        continue;
    if (!more && tnr_now() > tnr_last_collection_time() + IDLE_AFTER) {
        take_lock(&tnr_heap_lock);
        tnr_pool_set_goal(0);
        drop_lock(&tnr_heap_lock);
    }
    more = more || tnr_pool_release_some(&tnr_heap_lock);
    drop_lock(&tnr_background_lock);
    return more;
}

/* Threads of ours must not keep the process alive after the client's have ended. */
static bool retire_if_deserted(void)
{
    if (!tnr_world_is_deserted)
        return false;
    tnr_world_lock(NULL);
    bool deserted = tnr_world_is_deserted;
    if (deserted) {
        tnr_work_dismiss_helpers();
        pthread_detach(background.thread);
        tnr_background_forget_thread();
    }
    tnr_world_unlock();
    return deserted;
}

static void sleep_until(uint32_t summons, uint64_t deadline)
{
    atomic_store(&background.asleep, true);
    tnr_futex_wait(&background.summons, summons, deadline);
    atomic_store(&background.asleep, false);
}

static bool wants_stop(void)
{
    take_lock(&tnr_background_lock); /* or a fork could copy the pile's lock while it is held */
    bool wanted = tnr_cycle_phase() == MARKING
                      ? tnr_cycle_is_out_of_work()
                      : tnr_cycle_phase() == RESTING && tnr_policy_cycle_is_overdue();
    drop_lock(&tnr_background_lock);
    return wanted;
}

static void *run(void *unused)
{
    tnr_native_set_name("tenure marker");
    for (uint64_t stop_due = TNR_FOREVER, last_number = 0, next_turn = 0;;) {
        uint32_t summons = atomic_load(&background.summons);
        atomic_store(&background.hinted, false);
        uint64_t number = tnr_budget_number();
        if (atomic_load(&background.dismissed) || retire_if_deserted())
            return unused;
        if (number != last_number)
            stop_due = TNR_FOREVER;
        last_number = number;

        uint64_t quiet_at = tnr_last_collection_time() + PATIENCE;
        bool spare = tnr_world_has_spare_processor();
        /* Taking a processor from a thread for long would be worse than its assists, so then it
         * takes only turns. */
        bool may_compete = spare || tnr_now() >= quiet_at || tnr_now() >= next_turn;
        if (may_compete)
            next_turn = tnr_after(2 * PATIENCE);
        if (tnr_world_is_stopping()) {
            if (spare)
                tnr_work_assist();
            tnr_world_await_resume();
        } else if (work_for_a_slice(may_compete)) {
            continue;
        } else if (!may_compete) {
            sleep_until(summons, next_turn);
        } else if (tnr_cycle_phase() == SWEEPING) {
            tnr_conclude_cycle_if_swept();
        } else if (!wants_stop()) {
            sleep_until(summons, tnr_after(tnr_cycle_phase() == MARKING ? SLICE / 10 : TICK));
        } else if (stop_due == TNR_FOREVER) {
            tnr_spans_expire_budget();
            stop_due = tnr_after(tnr_spans_handed_out() ? PATIENCE : SLICE / 10);
        } else if (tnr_now() < stop_due) {
            sleep_until(summons, stop_due);
        } else {
            tnr_collect_for_budget(NULL, number);
        }
    }
}

void tnr_background_start(void)
{
    if (background.tried)
        return;
    background.tried = true;
    background.started =
        !tnr_native_spawn(&background.thread, tnr_native_stack_size(STACK), run, NULL);
}

static void wake(void)
{
    atomic_fetch_add(&background.summons, 1);
    if (atomic_load(&background.asleep))
        tnr_futex_wake(&background.summons, 1);
}

void tnr_background_hint(void)
{
    if (should_touch_memory() && !atomic_load(&background.hinted) &&
        !atomic_exchange(&background.hinted, true))
        wake();
}

void tnr_background_summon(void)
{
    if (!background.started || pthread_equal(background.thread, pthread_self()))
        return;
    int processor = sched_getcpu();
    if (background.avoided_processor != processor + 1)
        tnr_native_avoid_processor(&background.thread, 1, processor);
    background.avoided_processor = processor + 1;
    wake();
}

void tnr_background_forget_thread(void)
{
    background = (__typeof__(background)){0};
}

void tnr_background_close(void)
{
    atomic_store(&background.dismissed, true);
    wake();
    if (background.started)
        pthread_join(background.thread, NULL);
    tnr_background_forget_thread();
}
