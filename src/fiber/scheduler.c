#include "fiber/scheduler.h"

#include <stdlib.h>
#include <string.h>

#include <tenure/collect.h>
#include <tenure/sync.h>

#include "control/lifecycle.h"
#include "control/timers.h"
#include "fiber/blocking.h"
#include "fiber/deadlock.h"
#include "fiber/dispatch.h"
#include "fiber/life.h"
#include "fiber/monitor.h"
#include "fiber/poller.h"
#include "fiber/ranking.h"
#include "fiber/stacks.h"
#include "fiber/workers.h"
#include "platform/machine.h"
#include "platform/memory.h"
#include "roots/fibers.h"
#include "roots/roots.h"
#include "thread/sleep.h"
#include "thread/world.h"

#define MONITOR_STACK (256 * KB) /* the deadlock callback runs there */

scheduler_state tnr_scheduler;

static size_t wanted_workers;

/* Guards starting and stopping. The monitor counts as a thread of the client's, so the runtime's
 * other threads go on while there are fibers. */
static tnr_mutex mutex;
static tnr_thread *monitor;

size_t tnr_worker_count(void)
{
    if (tnr_scheduler.seat_count)
        return tnr_scheduler.seat_count;
    if (tnr_scheduler.is_hosted)
        return 1;
    return wanted_workers ? wanted_workers : min_size(tnr_processor_share(), MAX_WORKERS);
}

static void close_descriptors(void)
{
    if (!tnr_scheduler.has_descriptors)
        return;
    FOR_EACH_SEAT (s)
        tnr_doorbell_close(&s->bell);
    tnr_doorbell_close(&tnr_scheduler.monitor_bell);
    tnr_poller_close();
    tnr_scheduler.has_descriptors = false;
}

static tnr_status open_descriptors(void)
{
    bool opened = tnr_doorbell_open(&tnr_scheduler.monitor_bell);
    FOR_EACH_SEAT (s)
        opened &= tnr_doorbell_open(&s->bell);
    tnr_scheduler.has_descriptors = true;
    tnr_status status = opened ? tnr_poller_open() : TNR_OK;
    if (opened && status == TNR_OK && tnr_scheduler.is_hosted)
        opened = (tnr_scheduler.hosts_descriptor =
                      tnr_poller_include(tnr_scheduler.seats->bell.descriptor)) >= 0;
    if (!opened)
        status =
            tnr_fail(TNR_NO_MEMORY, "cannot make the scheduler's descriptors: %s", strerror(errno));
    if (status != TNR_OK)
        close_descriptors();
    return status;
}

static tnr_status open_seats(void)
{
    size_t count = tnr_worker_count();
    if (!tnr_scheduler.seats && !(tnr_scheduler.seats = tnr_memory_map(count * sizeof(seat))))
        return tnr_fail(TNR_NO_MEMORY, "no memory for %zu workers", count);
    tnr_scheduler.seat_count = count;
    return tnr_scheduler.has_descriptors ? TNR_OK : open_descriptors();
}

static tnr_status fill_seats(task *self)
{
    FOR_EACH_SEAT (s) {
        s->level = NO_LEVEL;
        if (tnr_scheduler.is_hosted) {
            tnr_scheduler.lookout = s;
            s->is_idle = true;
            arm(&s->bell);
            continue;
        }
        worker *w = tnr_hire_worker(&self->thread);
        if (!w)
            return tnr_error();
        tnr_offer_seat(w, s);
    }
    return TNR_OK;
}

static void stop_workers(task *self)
{
    tnr_scheduler.is_wanted = false;
    tnr_dismiss_all_workers(&self->thread);
}

static tnr_status start_threads(task *self)
{
    tnr_status status = open_seats();
    if (status == TNR_OK)
        status = tnr_timers_start(self);
    if (status != TNR_OK)
        return status;
    tnr_scheduler.is_wanted = true;
    status = fill_seats(self);
    if (status == TNR_OK)
        status = tnr_spawn(public_of(self), &(tnr_thread_options){MONITOR_STACK, "tenure monitor"},
                           tnr_run_monitor, NULL, false, &monitor);
    if (status != TNR_OK)
        stop_workers(self);
    tnr_scheduler.is_running = status == TNR_OK;
    return status;
}

tnr_status tnr_scheduler_start(task *self)
{
    tnr_status status = tnr_mutex_lock(public_of(self), &mutex, TNR_FOREVER);
    if (status != TNR_OK)
        return status;
    if (!tnr_scheduler.is_running)
        status = start_threads(self);
    tnr_mutex_unlock(public_of(self), &mutex);
    return status;
}

static bool count_if_in_use(void *count, thread *t)
{
    *(size_t *)count += tnr_fiber_is_in_use(t);
    return true;
}

static bool has_ended(void *unused, thread *t)
{
    (void)unused;
    return !tnr_fiber_is_in_use(t) || task_of(t)->ended;
}

/* Threads that could be about to spawn a fiber. Needs the world lock. */
static size_t count_spawners(const task *self)
{
    size_t count = 0;
    for (thread *t = tnr_world_threads(); t; t = t->next) {
        const task *other = task_of(t);
        count += other != self && &t->public != monitor && !other->ended &&
                 !(other->is_runtimes && (t->worker || t->waiting));
    }
    return count;
}

/* A spawner that comes after the first step waits for the mutex. One that came before is counted,
 * or else its fiber is. */
static bool close_if_unused(task *self, size_t *threads, size_t *fibers)
{
    tnr_scheduler.is_running = false;
    tnr_world_lock(&self->thread);
    *threads = count_spawners(self);
    bool unused = !*threads;
    /* A fiber may have spawned one behind the first look, and ended ahead of it. */
    for (int look = 0; look < 2; look++)
        unused = unused && tnr_each_fiber(false, has_ended, NULL);
    if (fibers)
        tnr_each_fiber(false, count_if_in_use, fibers);
    tnr_world_unlock();
    unused = unused && !(fibers && *fibers);
    tnr_scheduler.is_running = !unused;
    return unused;
}

bool tnr_scheduler_retire(task *self)
{
    if (tnr_mutex_lock(public_of(self), &mutex, 0) != TNR_OK)
        return false;
    size_t threads;
    bool retires = close_if_unused(self, &threads, NULL);
    if (retires) {
        stop_workers(self);
        tnr_thread_release(public_of(self), monitor);
        monitor = NULL;
    }
    tnr_mutex_unlock(public_of(self), &mutex);
    return retires;
}

static bool is_settled(void *unused, thread *t)
{
    (void)unused;
    return has_ended(NULL, t) || !(fiber_of(t)->fate & CLAIMED_BY_OWNER) || t->wakeup == SUSPENDED;
}

/* Nobody can join a fiber that has been released, so those that are running get a moment to end. */
static bool await_released_fibers(task *self)
{
    for (uint64_t deadline = tnr_after(TNR_SECOND);
         !tnr_each_fiber(false, is_settled, NULL) && tnr_now() < deadline;)
        tnr_thread_sleep(&self->thread, tnr_after(100 * TNR_MICROSECOND));
    return tnr_each_fiber(false, has_ended, NULL);
}

static tnr_status stop(task *self)
{
    if (!await_released_fibers(self)) {
        tnr_collect(public_of(self), TNR_COLLECT_FULL); /* some may have been abandoned */
        await_released_fibers(self);
    }
    tnr_mutex_lock(public_of(self), &mutex, TNR_FOREVER);
    size_t threads = 0, fibers = 0;
    if (monitor && close_if_unused(self, &threads, &fibers)) {
        tnr_scheduler.is_wanted = false;
        tnr_doorbell_sound(&tnr_scheduler.monitor_bell);
        tnr_thread_join(public_of(self), monitor, TNR_FOREVER, NULL);
        monitor = NULL;
        stop_workers(self);
    }
    tnr_mutex_unlock(public_of(self), &mutex);
    if (threads)
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot shut down while other threads are attached: there are %zu",
                        threads);
    if (fibers)
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot shut down while fibers have not ended, or not been joined: there "
                        "are %zu, which tnr_list_threads names",
                        fibers);
    return TNR_OK;
}

void tnr_scheduler_open(const tnr_options *options)
{
    tnr_scheduler.is_hosted = options->hosted_fibers;
    wanted_workers = options->workers;
    tnr_thread_hooks.suspend = tnr_suspend;
    tnr_thread_hooks.resume = tnr_resume;
    tnr_thread_hooks.call_blocking = tnr_block_fiber;
    tnr_upper_roots.may_abandon = tnr_may_abandon;
    tnr_upper_roots.abandon = tnr_abandon;
    tnr_fiber_hooks = (fiber_hooks){tnr_join_fiber,    tnr_release_fiber, tnr_preempt,
                                    tnr_hurry_monitor, tnr_rank_again,    stop};
}

void tnr_scheduler_close(void)
{
    close_descriptors();
    tnr_memory_unmap(tnr_scheduler.seats, tnr_scheduler.seat_count * sizeof(seat));
    tnr_scheduler = (scheduler_state){0};
    tnr_stacks_close();
    tnr_deadlock_close();
    tnr_priorities_are_used = false;
}

/* A fiber that forks keeps its kernel thread to itself, so a child that goes on to exec starts
 * none. The scheduler starts again when it is needed. */
void tnr_scheduler_forget_others(task *self)
{
    fiber *survivor = self && self->thread.is_fiber ? fiber_of(self) : NULL;
    close_descriptors();
    FOR_EACH_SEAT (s)
        memset(s, 0, sizeof *s);
    tnr_scheduler = (scheduler_state){tnr_scheduler.seats, tnr_scheduler.seat_count,
                                      .is_hosted = tnr_scheduler.is_hosted && !survivor};
    mutex = (tnr_mutex){0};
    monitor = NULL;
    tnr_forget_workers();
    tnr_forget_stacks(survivor);
    if (!survivor)
        return;
    self->thread.can_suspend = survivor->is_tied = false;
    survivor->joiner = NULL;
    worker *w = self->thread.carrier->worker;
    w->is_orphan = true;
    w->seat = NULL;
    w->free_fibers = NULL;
    w->free_count = 0;
}
