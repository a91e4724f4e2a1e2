/* A switch goes straight from one fiber to the next. Both records are pseudo-atomic throughout, so
 * no stop, interrupt or preemption sees it half done. What is to become of the fiber that was left
 * is done by the one that arrives: until then nobody else can find it, so no two workers are ever
 * on one stack. */
#include "fiber/dispatch.h"

#include <sched.h>

#include "control/delivery.h"
#include "control/timers.h"
#include "fiber/idle.h"
#include "fiber/life.h"
#include "fiber/queue.h"
#include "fiber/ranking.h"
#include "fiber/workers.h"
#include "heap/allocator.h"
#include "platform/sanitizer.h"
#include "roots/fibers.h"
#include "thread/sleep.h"

ALWAYS_INLINE void enqueue(seat *s, fiber *f)
{
    take_lock(&s->lock);
    link_fiber(s, f);
    drop_lock(&s->lock);
    if (tnr_priorities_are_used) {
        /* Its priority may have changed before it could be found here. */
        if (f->queued_level != level_of(f))
            tnr_requeue(f);
        tnr_enforce_ranks(s);
    }
}

ALWAYS_INLINE void make_ready(fiber *f, seat *here)
{
    seat *s = f->is_tied ? f->seat : here ? here : tnr_choose_seat(f->seat);
    enqueue(s, f);
    if (s == here)
        announce_here(s);
    else
        tnr_announce(s);
}

void tnr_make_ready(fiber *f)
{
    make_ready(f, seat_under(current_thread()));
}

void tnr_resume(thread *t)
{
    tnr_make_ready(fiber_of(t));
}

ALWAYS_INLINE void settle_departure(worker *w, fiber *left)
{
    uint32_t awake = AWAKE;
    switch (w->departure) {
    case LEFT_SLEEPING:
        if (!atomic_compare_exchange_strong(&record_of(left)->wakeup, &awake, SUSPENDED))
            tnr_make_ready(left);
        break;
    case LEFT_READY:
        make_ready(left, w->seat);
        break;
    case LEFT_FOR_HOST:
        tnr_lodge(w->host, left);
        break;
    case LEFT_ENDED:
        tnr_fiber_has_left(w, left);
        break;
    case LEFT_NOTHING:
        break;
    }
}

static NEVER_INLINE void tell_sanitizer_of_arrival(thread *self)
{
    __sanitizer_finish_switch_fiber(self->fake_stack, NULL, NULL);
    self->fake_stack = current_fake_stack();
}

/* Until the first store a fault is taken for the other stack's, so nothing is called before it. */
ALWAYS_INLINE void arrive(worker *w, thread *self)
{
    thread *left = *w->current;
    self->carrier = w->own;
    TNR_SIGNAL_FENCE();
    *w->current = self;
    TNR_SIGNAL_FENCE();
    if (is_sanitized())
        tell_sanitizer_of_arrival(self);
    POKE(w->own->running, self);
    self->suspended_at = NULL;
    *w->error = self->is_fiber ? &fiber_of(self)->error : NULL;
    const allocator *a = w->own->allocator;
    self->public.runs = a ? a->runs : NULL;
    self->public.kind_count = a ? a->kind_count : 0;
    left->public.kind_count = 0;
    /* A stop or a deferred signal is the carrier's. */
    if (left->public.interrupted)
        set_interrupted(self, INTERRUPTED_BY_RUNTIME);
}

ALWAYS_INLINE void take_seat(seat *s, fiber *f)
{
    POKE(s->running, f);
    POKE(s->level, f ? level_of(f) : NO_LEVEL);
    POKE(s->switches, PEEK(s->switches) + 1);
    if (f)
        f->seat = s;
    if (f && f->is_tied) {
        f->is_tied = false;
        s->tied--;
    }
}

ALWAYS_INLINE void finish_switch(worker *w, thread *self)
{
    thread *left = *w->current;
    arrive(w, self);
    if (w->seat)
        take_seat(w->seat, self->is_fiber ? fiber_of(self) : NULL);
    settle_departure(w, fiber_of(left));
    if (tnr_priorities_are_used && w->seat && self->is_fiber)
        tnr_check_rank(w->seat, fiber_of(self));
}

ALWAYS_INLINE void begin_switch(worker *w, thread *self, thread *next, departure how)
{
    w->departure = how;
    touch(next);
    if (is_sanitized())
        __sanitizer_start_switch_fiber(how == LEFT_ENDED ? NULL : &self->fake_stack,
                                       next->stack.low,
                                       (size_t)(next->stack.high - next->stack.low));
}

ALWAYS_INLINE void switch_to(worker *w, thread *self, thread *next, departure how)
{
    int error_number = *w->error_number;
    exception_state exceptions = *w->exceptions;
    begin_switch(w, self, next, how);
    w = tnr_cpu_switch(&self->suspended_at, next->suspended_at, w);
    finish_switch(w, self);
    *w->error_number = error_number;
    *w->exceptions = exceptions;
}

void tnr_fiber_arrive(fiber *self, worker *w)
{
    finish_switch(w, record_of(self));
    *w->error_number = 0;
    *w->exceptions = (exception_state){0};
    tnr_atomic_end(public_of(&self->task));
}

ALWAYS_INLINE fiber *choose_next(seat *s, int least)
{
    fiber *favourite = s->favourite;
    s->favourite = NULL;
    if (PEEK(s->must_yield) && atomic_exchange(&s->must_yield, false))
        favourite = NULL;
    if (tnr_priorities_are_used)
        tnr_fetch_higher(s, least);
    if (top_level(PEEK(s->levels)) < least)
        return NULL;
    take_lock(&s->lock);
    fiber *f = take_next(s, least, favourite);
    drop_lock(&s->lock);
    return f;
}

fiber *tnr_next_fiber(worker *w)
{
    return choose_next(w->seat, 0);
}

void tnr_run_from_worker(worker *w, fiber *f)
{
    switch_to(w, w->own, record_of(f), LEFT_NOTHING);
}

ALWAYS_INLINE void leave_for(worker *w, fiber *self, thread *next, departure how, bool tied)
{
    if (tied) {
        self->is_tied = true;
        w->seat->tied++;
    }
    switch_to(w, record_of(self), next, how);
}

ALWAYS_INLINE thread *successor(worker *w)
{
    fiber *next = w->seat && !PEEK(tnr_scheduler.host_is_recalled) ? choose_next(w->seat, 0) : NULL;
    return next ? record_of(next) : w->own;
}

inline __attribute__((always_inline)) void tnr_fiber_leave(fiber *self, departure how, bool tied)
{
    worker *w = record_of(self)->carrier->worker;
    leave_for(w, self, successor(w), how, tied);
}

/* Whether a fiber that is waking may skip the queue of a seat. */
static bool may_go_first(const seat *s, const fiber *f)
{
    return !tnr_priorities_are_used && !PEEK(s->must_yield) && (!f->is_tied || f->seat == s);
}

last_switch tnr_fiber_finish(fiber *self, thread *joiner)
{
    worker *w = record_of(self)->carrier->worker;
    thread *next = NULL;
    uint32_t suspended = SUSPENDED;
    if (joiner && w->seat && atomic_compare_exchange_strong(&joiner->wakeup, &suspended, WOKEN)) {
        if (may_go_first(w->seat, fiber_of(joiner)))
            next = joiner;
        else
            tnr_make_ready(w->seat->favourite = fiber_of(joiner));
    } else if (joiner) {
        tnr_thread_wake(joiner);
    }
    next = next ? next : successor(w);
    begin_switch(w, record_of(self), next, LEFT_ENDED);
    return (last_switch){next->suspended_at, w};
}

void tnr_suspend(thread *self, uint64_t deadline)
{
    if (deadline != TNR_FOREVER)
        tnr_set_alarm(task_of(self), deadline);
    tnr_atomic_begin(&self->public);
    if (self->wakeup != WOKEN)
        tnr_fiber_leave(fiber_of(self), LEFT_SLEEPING, must_stay(fiber_of(self)));
    tnr_atomic_end(&self->public);
    POKE(task_of(self)->alarm, TNR_FOREVER); /* a stale one only wakes it for nothing */
}

ALWAYS_INLINE void yield(fiber *self, fiber *favourite)
{
    tnr_atomic_begin(public_of(&self->task));
    worker *w = record_of(self)->carrier->worker;
    bool recalled = PEEK(tnr_scheduler.host_is_recalled);
    if (favourite && level_of(favourite) >= level_of(self) &&
        level_of(favourite) >= top_level(w->seat->levels))
        tnr_fetch_fiber(favourite, w->seat);
    w->seat->favourite = favourite;
    fiber *next = recalled ? NULL : choose_next(w->seat, level_of(self));
    if (next || recalled)
        leave_for(w, self, next ? record_of(next) : w->own, LEFT_READY, must_stay(self));
    else if (tnr_priorities_are_used)
        tnr_check_rank(w->seat, self);
    tnr_atomic_end(public_of(&self->task));
}

void tnr_preempt(task *self)
{
    const seat *s = seat_under(&self->thread);
    if (s && s->must_yield)
        yield(fiber_of(self), NULL);
}

ALWAYS_INLINE tnr_status yield_any(tnr_thread *self, fiber *favourite)
{
    tnr_status status = check_may_wait(self, "yield");
    if (status != TNR_OK)
        return status;
    if (thread_of(self)->can_suspend)
        yield(fiber_of(self), favourite);
    else
        sched_yield();
    deliver_in_wait(task_of(self));
    return TNR_OK;
}

tnr_status tnr_yield(tnr_thread *self)
{
    IN_RUNTIME;
    return yield_any(self, NULL);
}

tnr_status tnr_yield_to(tnr_thread *self, tnr_thread *other)
{
    IN_RUNTIME;
    if (!tnr_is_fiber(other) || was_left_in_parent(thread_of(other)))
        return tnr_fail(TNR_INVALID, "cannot yield to %p, which is not a fiber", (void *)other);
    return yield_any(self, fiber_of(other));
}
