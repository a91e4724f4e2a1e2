#include "fiber/scheduler.h"

#include <stdlib.h>
#include <string.h>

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

/* `taken` is null, or a seat that has its worker. */
static tnr_status fill_seats(task *self, const seat *taken)
{
    FOR_EACH_SEAT (s) {
        if (s == taken)
            continue;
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

static tnr_status start_threads(task *self, const seat *taken)
{
    tnr_status status = open_seats();
    if (status == TNR_OK)
        status = tnr_timers_start(self);
    if (status != TNR_OK)
        return status;
    tnr_scheduler.is_wanted = true;
    status = fill_seats(self, taken);
    if (status == TNR_OK)
        status = tnr_spawn(public_of(self), &(tnr_thread_options){MONITOR_STACK, "tenure monitor"},
                           tnr_run_monitor, NULL, false, &monitor);
    if (status != TNR_OK && !self->thread.is_fiber)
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
        status = start_threads(self, NULL);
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
    bool unused = !*threads && tnr_each_fiber(false, has_ended, NULL);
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

static bool is_not_ending(void *unused, thread *t)
{
    (void)unused;
    return task_of(t)->is_listed || fiber_of(t)->is_done || !tnr_fiber_is_in_use(t);
}

/* A fiber that has been seen to end, because it is no longer listed, has a few steps left. */
static void await_ending_fibers(task *self)
{
    for (uint64_t deadline = tnr_after(TNR_SECOND);
         !tnr_each_fiber(false, is_not_ending, NULL) && tnr_now() < deadline;)
        tnr_thread_sleep(&self->thread, tnr_after(50 * TNR_MICROSECOND));
}

static tnr_status stop(task *self)
{
    await_ending_fibers(self);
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
    if (threads || fibers)
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot shut down while other threads are attached, or fibers have not "
                        "ended or not been joined: there are %zu and %zu",
                        threads, fibers);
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

void tnr_scheduler_forget_others(task *self)
{
    worker *w = self ? self->thread.carrier->worker : NULL;
    fiber *survivor = self && self->thread.is_fiber ? fiber_of(self) : NULL;
    close_descriptors();
    /* A worker in a blocking call may have lost its seat already, so it is taken to have. */
    seat *kept = self ? seat_under(&self->thread) : NULL;
    FOR_EACH_SEAT (s)
        memset(s, 0, sizeof *s);
    if (kept)
        kept->running = survivor;
    if (w) {
        w->seat = kept;
        w->free_fibers = NULL;
        w->free_count = 0;
    }
    if (survivor)
        survivor->is_tied = false;
    bool is_host = self && tnr_scheduler.host == task_of(self->thread.carrier)->id;
    tnr_scheduler =
        (scheduler_state){tnr_scheduler.seats, tnr_scheduler.seat_count, tnr_scheduler.is_hosted,
                          .host = is_host ? tnr_scheduler.host : TNR_ANY_THREAD};
    mutex = (tnr_mutex){0};
    monitor = NULL;
    tnr_forget_workers(w);
    tnr_forget_stacks(survivor);
}

void tnr_scheduler_resume(task *self)
{
    if (!self->thread.can_suspend)
        return;
    tnr_mutex_lock(public_of(self), &mutex, TNR_FOREVER);
    if (!tnr_scheduler.is_running)
        start_threads(self, self->thread.carrier->worker->seat);
    tnr_mutex_unlock(public_of(self), &mutex);
}
