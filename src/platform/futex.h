/* Sleeping on a word, and the lock built on that. All of it is signal-safe and keeps errno. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <tenure/timeout.h>

/* Sleeps while *futex == expected, at most until `deadline` on the clock of tnr_now. It may return
 * for no reason. */
void tnr_futex_wait(_Atomic uint32_t *futex, uint32_t expected, uint64_t deadline);
void tnr_futex_wake(_Atomic uint32_t *futex, int count);

/* All zeros is unlocked. docs/architecture.md lists the locks and their order. */
typedef struct {
    _Atomic uint32_t state;
} futex_lock;

enum {
    UNLOCKED,
    LOCKED,
    LOCKED_WITH_WAITERS
};

void tnr_lock_contended(futex_lock *lock);

static inline bool try_lock(futex_lock *lock)
{
    uint32_t expected = UNLOCKED;
    return atomic_compare_exchange_strong(&lock->state, &expected, LOCKED);
}

static inline void take_lock(futex_lock *lock)
{
    if (!try_lock(lock))
        tnr_lock_contended(lock);
}

static inline void drop_lock(futex_lock *lock)
{
    if (atomic_exchange(&lock->state, UNLOCKED) == LOCKED_WITH_WAITERS)
        tnr_futex_wake(&lock->state, 1);
}
