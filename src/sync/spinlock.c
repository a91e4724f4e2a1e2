/* A spinlock is its owner's record. A waiter gives its processor away now and then, since the owner
 * may be waiting for it. */
#include <sched.h>

#include "control/delivery.h"
#include "control/wait.h"
#include "platform/error.h"
#include "sync/locks.h"
#include "thread/sleep.h"

/* A yield would not let an owner of lower priority run. */
#define FIBERS_PAUSE (20 * TNR_MICROSECOND)

enum {
    SPINS_PER_YIELD = 256
};

tnr_status tnr_spinlock_lock(tnr_thread *self, tnr_spinlock *lock, uint64_t deadline)
{
    IN_RUNTIME;
    for (size_t spins = 0;; spins++) {
        tnr_status status = tnr_prepare_to_lock(self, lock, "take a spinlock");
        if (status != TNR_OK)
            return status;
        uintptr_t owner = __atomic_load_n(&lock->owner, __ATOMIC_SEQ_CST);
        if (!owner && __atomic_compare_exchange_n(&lock->owner, &owner, (uintptr_t)self, false,
                                                  __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            break;
        if (owner == (uintptr_t)self)
            return tnr_fail(TNR_DEADLOCK, "cannot take a spinlock that this thread holds already");
        if (spins % SPINS_PER_YIELD == 0) {
            tnr_deliver_in_wait(task_of(self));
            if (tnr_now() >= deadline)
                return tnr_report_deadline("a spinlock");
            if (spins && thread_of(self)->can_suspend)
                tnr_thread_sleep(thread_of(self), tnr_after(FIBERS_PAUSE));
            else if (spins)
                sched_yield();
        }
        cpu_relax();
    }
    tnr_add_held(task_of(self), lock, HELD_SPINLOCK);
    return TNR_OK;
}

tnr_status tnr_spinlock_unlock(tnr_thread *self, tnr_spinlock *lock)
{
    return tnr_unlock(self, lock, 1U << HELD_SPINLOCK, "release a spinlock");
}
