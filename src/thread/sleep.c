#include "thread/sleep.h"

#include <errno.h>
#include <poll.h>

#include "platform/futex.h"
#include "platform/machine.h"
#include "thread/world.h"

static void *sleep_parked(void *deadline)
{
    tnr_futex_wait(&current_thread()->wakeup, ASLEEP, *(uint64_t *)deadline);
    return NULL;
}

void tnr_thread_sleep(thread *self, uint64_t deadline)
{
    if (self->can_suspend)
        tnr_thread_hooks.suspend(self, deadline);
    else if (atomic_exchange(&self->wakeup, ASLEEP) != WOKEN)
        tnr_call_parked(self, sleep_parked, &deadline);
    /* A wake-up that this drops was for something that the caller is about to test. */
    atomic_store(&self->wakeup, AWAKE);
}

typedef struct {
    struct pollfd wanted;
    uint64_t deadline;
} poll_call;

/* Signals are let in only during the poll itself, so a wake-up cannot come just before it. */
static void *poll_parked(void *argument)
{
    poll_call *call = argument;
    int saved_errno = errno;
    sigset_t mask;
    tnr_signals_block(&mask);
    bool woken = atomic_exchange(&current_thread()->wakeup, POLLING) == WOKEN;
    struct timespec left = tnr_time_until(woken ? 0 : call->deadline);
    ppoll(&call->wanted, 1, &left, &mask);
    atomic_store(&current_thread()->wakeup, AWAKE);
    tnr_signals_restore(&mask);
    errno = saved_errno;
    return NULL;
}

short tnr_thread_poll(thread *self, int descriptor, short events, uint64_t deadline)
{
    poll_call call = {{descriptor, events, 0}, deadline};
    tnr_call_parked(self, poll_parked, &call);
    return call.wanted.revents;
}

void tnr_thread_wake(thread *t)
{
    uint32_t state = atomic_load(&t->wakeup);
    for (;;) {
        if (state == POLLING && tnr_nudge_if_exchanged(t, &t->wakeup, POLLING, WOKEN))
            return;
        if (state == POLLING)
            state = atomic_load(&t->wakeup);
        else if (atomic_compare_exchange_strong(&t->wakeup, &state, WOKEN))
            break;
    }
    if (state == ASLEEP)
        tnr_futex_wake(&t->wakeup, 1);
    else if (state == SUSPENDED)
        tnr_thread_hooks.resume(t);
}
