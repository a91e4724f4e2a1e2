#include "fiber/workers.h"

#include <stdlib.h>

#include <tenure/signals.h>

#include "control/lifecycle.h"
#include "fiber/dispatch.h"
#include "fiber/idle.h"
#include "fiber/stacks.h"
#include "thread/sleep.h"

#define WORKER_STACK (64 * KB)

static struct {
    futex_lock lock;
    worker *spare; /* the latest first */
    _Atomic size_t count;
} workers;

__attribute__((weak)) exception_state *
__cxa_get_globals(void); /* NOLINT(bugprone-reserved-identifier) */

void tnr_become_worker(worker *w, thread *self)
{
    static _Thread_local exception_state unused;
    w->exceptions = __cxa_get_globals ? __cxa_get_globals() : &unused;
    w->own = self;
    w->current = &tnr_current_thread;
    w->error = &tnr_fibers_error;
    w->error_number = &errno;
    self->worker = w;
}

void tnr_make_spare(worker *w)
{
    take_lock(&workers.lock);
    w->spare_since = tnr_now();
    w->next_spare = workers.spare;
    workers.spare = w;
    drop_lock(&workers.lock);
}

static void await_orders(worker *w)
{
    while (!w->guest && !w->offered_seat && !w->is_dismissed)
        tnr_thread_sleep(w->own, TNR_FOREVER);
}

static void carry_out_orders(worker *w)
{
    tnr_thread *self = &w->own->public;
    w->seat = atomic_exchange(&w->offered_seat, NULL);
    fiber *f = atomic_exchange(&w->guest, NULL);
    if (f)
        tnr_atomic_begin(self);
    while (f || (w->seat && (f = tnr_find_work(w)))) {
        tnr_run_from_worker(w, f);
        tnr_atomic_end(self);
        f = NULL;
    }
    tnr_atomic_begin(self);
    w->seat = NULL;
    tnr_return_free_fibers(w);
    if (w->is_orphan)
        w->is_dismissed = true;
    else
        tnr_make_spare(w);
    tnr_atomic_end(self);
}

static void *work(tnr_thread *self, void *argument)
{
    worker *w = argument;
    tnr_disable_interrupts(self);
    tnr_signal_mask(self, UINT64_MAX);
    enter_runtime(thread_of(self));
    tnr_become_worker(w, thread_of(self));
    for (await_orders(w); !w->is_dismissed; await_orders(w))
        carry_out_orders(w);
    if (w->is_orphan) {
        thread_of(self)->worker = NULL;
        free(w);
    }
    step_out_of_runtime(thread_of(self));
    return NULL;
}

static worker *start_worker(thread *self)
{
    worker *w = aligned_alloc(_Alignof(worker), sizeof *w);
    if (!w) {
        tnr_fail(TNR_NO_MEMORY, "no memory for a worker");
        return NULL;
    }
    *w = (worker){0};
    tnr_thread *started;
    if (tnr_spawn(&self->public, &(tnr_thread_options){WORKER_STACK, "tenure worker"}, work, w,
                  true, &started) != TNR_OK) {
        free(w);
        return NULL;
    }
    w->own = thread_of(started); /* it may not have got as far */
    w->own->worker = w;
    workers.count++;
    return w;
}

/* Takes the latest that has been spare since before a time. */
static worker *take_spare(thread *self, uint64_t since)
{
    tnr_atomic_begin(&self->public);
    take_lock(&workers.lock);
    worker **link = &workers.spare;
    while (*link && (*link)->spare_since >= since)
        link = &(*link)->next_spare;
    worker *w = *link;
    if (w)
        *link = w->next_spare;
    drop_lock(&workers.lock);
    tnr_atomic_end(&self->public);
    return w;
}

worker *tnr_hire_worker(thread *self)
{
    worker *w = take_spare(self, TNR_FOREVER);
    return w ? w : start_worker(self);
}

/* By the time of the wake-up the worker may have been dismissed and freed, but not its record. */
void tnr_offer_seat(worker *w, seat *s)
{
    thread *own = w->own;
    w->offered_seat = s;
    tnr_thread_wake(own);
}

void tnr_lodge(worker *w, fiber *guest)
{
    thread *own = w->own;
    w->guest = guest;
    tnr_thread_wake(own);
}

void tnr_dismiss_spare_workers(thread *self, uint64_t since)
{
    for (worker *w; (w = take_spare(self, since));) {
        w->is_dismissed = true;
        tnr_thread_wake(w->own);
        tnr_thread_join(&self->public, &w->own->public, TNR_FOREVER, NULL);
        free(w);
        workers.count--;
    }
}

void tnr_dismiss_all_workers(thread *self)
{
    FOR_EACH_SEAT (s)
        ring(&s->bell);
    for (;;) {
        tnr_dismiss_spare_workers(self, TNR_FOREVER);
        if (!workers.count)
            return;
        tnr_thread_sleep(self, tnr_after(50 * TNR_MICROSECOND)); /* they are on their way */
    }
}

void tnr_forget_workers(void)
{
    workers = (__typeof__(workers)){0};
}
