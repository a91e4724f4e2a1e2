#include "platform/futex.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "platform/cpu.h"
#include "platform/machine.h"

enum {
    LOCK_SPINS = 200 /* longer than any of these locks is usually held */
};

void tnr_futex_wait(_Atomic uint32_t *futex, uint32_t expected, uint64_t deadline)
{
    int saved_errno = errno;
    struct timespec until = {(time_t)(deadline / TNR_SECOND), (long)(deadline % TNR_SECOND)};
    syscall(SYS_futex, futex, FUTEX_WAIT_BITSET_PRIVATE, expected,
            deadline == TNR_FOREVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    errno = saved_errno;
}

void tnr_futex_wake(_Atomic uint32_t *futex, int count)
{
    int saved_errno = errno;
    syscall(SYS_futex, futex, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
    errno = saved_errno;
}

void tnr_lock_contended(futex_lock *lock)
{
    for (int spin = 0; spin < LOCK_SPINS; spin++) {
        cpu_relax();
        if (atomic_load(&lock->state) == UNLOCKED && try_lock(lock))
            return;
    }
    while (atomic_exchange(&lock->state, LOCKED_WITH_WAITERS) != UNLOCKED)
        tnr_futex_wait(&lock->state, LOCKED_WITH_WAITERS, TNR_FOREVER);
}
