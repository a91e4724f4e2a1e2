#include "lock.h"

#include "platform/futex.h"
#include "thread/world.h"

#define TURN_FOR_WAITERS TNR_MILLISECOND

static futex_lock lock;
static _Atomic uint32_t waiters, giving_way;
static _Thread_local unsigned depth;

bool layer_holds_lock(void)
{
    return depth != 0;
}

static void *wait_for_lock(void *unused)
{
    waiters++;
    take_lock(&lock);
    if (!--waiters && giving_way)
        tnr_futex_wake(&waiters, INT_MAX);
    return unused;
}

void layer_give_way(void)
{
    uint64_t deadline = tnr_after(TURN_FOR_WAITERS);
    giving_way++;
    for (uint32_t seen; (seen = waiters) && tnr_now() < deadline;)
        tnr_futex_wait(&waiters, seen, deadline);
    giving_way--;
}

void GC_alloc_lock(void)
{
    if (!depth && !try_lock(&lock)) {
        /* The holder may be about to stop the world, and need not signal a parked thread. */
        thread *self = tnr_current_thread;
        if (self && !is_parked(self))
            tnr_call_parked(self, wait_for_lock, NULL);
        else
            wait_for_lock(NULL);
    }
    depth++;
}

void GC_alloc_unlock(void)
{
    if (--depth)
        return;
    /* The thread that this wakes may well be about to collect, and would find this one just here.
     * Guile is then halfway through resuming a continuation, and its stack cannot be marked. So a
     * stop that comes now waits for the next allocation, or for the signal to be sent again. */
    thread *self = tnr_current_thread;
    if (self)
        tnr_atomic_begin(&self->public);
    drop_lock(&lock);
    TNR_SIGNAL_FENCE();
    if (self)
        self->public.atomic_depth--;
}

void *GC_call_with_alloc_lock(GC_fn_type function, void *data)
{
    WITH_LOCK;
    return function(data);
}

void layer_forget_waiters(void)
{
    waiters = giving_way = 0;
}
