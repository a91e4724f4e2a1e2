/* Declared blocking calls, and calls back into the heap from inside them. */
#include "thread/world.h"

void *tnr_block_carrier(thread *self, void *(*function)(void *), void *argument)
{
    /* An allocation in the call then reaches the slow path, which refuses it. */
    uint32_t kind_count = self->public.kind_count;
    self->public.kind_count = 0;
    void *result = tnr_call_parked(self, function, argument);
    self->public.kind_count = kind_count;
    self->transfer = NULL;
    return result;
}

void *tnr_call_blocking(tnr_thread *self, void *(*function)(void *), void *argument)
{
    IN_RUNTIME;
    if (self && self == tnr_self() && is_parked(thread_of(self)))
        return function(argument);
    if (check_may_wait(self, "make a blocking call") != TNR_OK)
        return NULL;
    return call_blocking(thread_of(self), function, argument);
}

void *tnr_call_unblocked(tnr_thread *self, tnr_function *function, void *argument)
{
    if (!self || self != tnr_self()) {
        tnr_refuse_caller(self, "leave a blocking call");
        return NULL;
    }
    thread *t = thread_of(self);
    if (t->can_suspend || !is_parked(t))
        return function(self, argument);
    parking_place place = t->carrier->parking;
    tnr_unpark(t);
    void *result = function(self, argument);
    t->transfer = result; /* the frames that it returns to are not scanned */
    self->kind_count = 0;
    tnr_park(t, &place);
    tnr_absorb_nudges(t);
    return result;
}
