/* The world cannot stay stopped across a fork, because fork takes malloc's locks, which a stopped
 * thread may hold. So it is stopped just long enough to empty every run and take the runtime's
 * locks. After that no thread can allocate or change a table, and the only work that the child can
 * inherit half done is a store that has not reached its card. */
#include "runtime/fork.h"

#include <string.h>

#include "collect/background.h"
#include "collect/pacing.h"
#include "collect/stores.h"
#include "collect/work.h"
#include "control/finalization.h"
#include "control/host_signals.h"
#include "control/lifecycle.h"
#include "control/timers.h"
#include "control/wait.h"
#include "fiber/scheduler.h"
#include "platform/error.h"
#include "roots/roots.h"
#include "sync/channel.h"
#include "sync/exclusive.h"
#include "thread/world.h"

/* In the order in which they may be taken. */
static futex_lock *const section_locks[] = {&tnr_background_lock, &tnr_ranges_lock,
                                            &tnr_handles_lock,    &tnr_pins_lock,
                                            &tnr_control_lock,    &tnr_heap_lock};

/* Guarded by the world lock. */
static bool frozen;

static void freeze(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < COUNT_OF(section_locks); i++)
        take_lock(section_locks[i]);
    tnr_allocators_settle(true);
    tnr_pacing_hold(true);
    frozen = true;
}

static void before_fork(void)
{
    if (current_thread())
        enter_runtime(current_thread());
    tnr_world_lock(current_thread());
    if (!tnr_threads_are_open())
        return;
    take_lock(&tnr_kinds_lock);
    /* A thread that will not stop for a collection must not keep the program from starting others.
     */
    if (tnr_world_stop(current_thread(), freeze, NULL) != TNR_OK)
        for (size_t i = 0; i < COUNT_OF(section_locks); i++)
            take_lock(section_locks[i]);
}

static void thaw(void)
{
    if (!tnr_threads_are_open())
        return;
    for (size_t i = 0; i < COUNT_OF(section_locks); i++)
        drop_lock(section_locks[i]);
    drop_lock(&tnr_kinds_lock);
}

static void finish(void)
{
    tnr_pacing_hold(false);
    frozen = false;
    tnr_world_unlock();
    if (current_thread())
        step_out_of_runtime(current_thread());
}

static void in_parent(void)
{
    thaw();
    finish();
}

static void in_child(void)
{
    task *self = task_of(current_thread());
    thaw();
    tnr_world_forget_waiters();
    if (tnr_threads_are_open()) {
        if (!frozen)
            tnr_allocators_settle(true);
        tnr_host_signals_close();
        tnr_timers_forget_thread();
        tnr_forget_waiters();
        tnr_work_forget_team();
        tnr_background_forget_thread();
        tnr_finalizer_thread_forget();
        tnr_sections_forget_others(tnr_self());
        tnr_channels_forget_waiters();
        tnr_scheduler_forget_others(self);
        tnr_forget_other_threads(self);
        tnr_distrust_stores();
    }
    if (self)
        enter_runtime(&self->thread);
    finish();
    if (self) {
        tnr_resume_services(self);
        tnr_update_deadline(self);
        step_out_of_runtime(&self->thread);
    }
}

tnr_status tnr_watch_forks(void)
{
    static bool watching;
    int error = watching ? 0 : pthread_atfork(before_fork, in_parent, in_child);
    watching = !error;
    return error ? tnr_fail(TNR_NO_MEMORY, "cannot register for forks: %s", strerror(error))
                 : TNR_OK;
}
