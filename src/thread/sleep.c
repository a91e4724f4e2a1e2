#include "thread/sleep.h"

#include "platform/futex.h"
#include "thread/world.h"

/* Values of thread.wakeup. */
enum {
    AWAKE,
    WOKEN,
    ASLEEP
};

static void *sleep_parked(void *deadline)
{
    tnr_futex_wait(&tnr_current_thread->wakeup, ASLEEP, *(uint64_t *)deadline);
    return NULL;
}

void tnr_thread_sleep(thread *self, uint64_t deadline)
{
    if (atomic_exchange(&self->wakeup, ASLEEP) != WOKEN)
        tnr_call_parked(self, sleep_parked, &deadline);
    /* A wake-up that this drops was for something that the caller is about to test. */
    atomic_store(&self->wakeup, AWAKE);
}

void tnr_thread_wake(thread *t)
{
    if (atomic_exchange(&t->wakeup, WOKEN) == ASLEEP)
        tnr_futex_wake(&t->wakeup, 1);
}
