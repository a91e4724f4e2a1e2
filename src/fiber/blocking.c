/* Most calls return soon, so a call is made where the fiber is, and the worker keeps its seat until
 * the monitor takes it. A seat that has tied fibers cannot change hands, so there the caller goes
 * to a spare worker first. During the call the fiber is like a kernel thread, whatever it calls
 * back. */
#include "fiber/blocking.h"

#include "fiber/dispatch.h"
#include "fiber/workers.h"
#include "thread/world.h"

static void *call_as_thread(thread *self, void *(*function)(void *), void *argument)
{
    self->can_suspend = false;
    void *result = tnr_block_carrier(self, function, argument);
    self->can_suspend = !self->carrier->worker->is_orphan;
    return result;
}

/* From a worker that has no seat. */
static void go_back(thread *self)
{
    if (!self->can_suspend)
        return;
    tnr_atomic_begin(&self->public);
    tnr_fiber_leave(fiber_of(self), LEFT_READY, false);
    tnr_atomic_end(&self->public);
}

static void *call_in_place(thread *self, void *(*function)(void *), void *argument)
{
    worker *w = self->carrier->worker;
    seat *s = w->seat;
    uint64_t number = ++s->blocking_calls;
    s->blocking_call = number;
    ring(&tnr_scheduler.monitor_bell);
    void *result = call_as_thread(self, function, argument);
    /* After a fork in the call, the worker may have no seat to ask about. */
    if (!w->seat || !atomic_compare_exchange_strong(&s->blocking_call, &number, 0)) {
        w->seat = NULL;
        go_back(self);
    }
    return result;
}

void *tnr_block_fiber(thread *self, void *(*function)(void *), void *argument)
{
    worker *w = self->carrier->worker;
    bool stays = must_stay(fiber_of(self));
    if (!stays && !w->seat->tied && !tnr_scheduler.is_hosted)
        return call_in_place(self, function, argument);
    int saved_errno = errno;
    w->host = tnr_hire_worker(self);
    errno = saved_errno;
    /* With no thread to be had, the others wait. */
    if (!w->host)
        return call_as_thread(self, function, argument);
    tnr_atomic_begin(&self->public);
    tnr_fiber_leave(fiber_of(self), LEFT_FOR_HOST, stays);
    tnr_atomic_end(&self->public);
    void *result = call_as_thread(self, function, argument);
    go_back(self);
    return result;
}
