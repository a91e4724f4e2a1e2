/* A read-write lock is a count of readers and three bits. Whoever clears SLEEPERS wakes all of
 * them, and those that must still wait set their bits again. So no thread that gives up owes
 * another a wake-up, but for a writer that was holding readers back. */
#include "control/delivery.h"
#include "control/wait.h"
#include "platform/error.h"
#include "sync/locks.h"

enum {
    WRITER = 1,
    WRITER_WAITING = 2,
    SLEEPERS = 4,
    READER = 8
};

#define ANY_HOLD (1U << HELD_FOR_READING | 1U << HELD_FOR_WRITING)

static uintptr_t load_state(const tnr_rwlock *lock)
{
    return __atomic_load_n(&lock->state, __ATOMIC_SEQ_CST);
}

static bool swap_state(tnr_rwlock *lock, uintptr_t from, uintptr_t to)
{
    return __atomic_compare_exchange_n(&lock->state, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

static void clear_and_wake(tnr_rwlock *lock, uintptr_t bits)
{
    if (__atomic_fetch_and(&lock->state, ~(bits | SLEEPERS), __ATOMIC_SEQ_CST) & SLEEPERS)
        tnr_wake(&lock->state, SIZE_MAX);
}

void tnr_rwlock_release(tnr_rwlock *lock, hold how)
{
    /* The lock may be freed as soon as it is released, so that is the last access. */
    uintptr_t old, released;
    do {
        old = load_state(lock);
        released = old - (how == HELD_FOR_WRITING ? WRITER : READER);
        if (released < READER)
            released &= ~(uintptr_t)SLEEPERS;
    } while (!swap_state(lock, old, released));
    if (old & ~released & SLEEPERS)
        tnr_wake(&lock->state, SIZE_MAX);
}

static bool keeps_out(uintptr_t state, hold how)
{
    return how == HELD_FOR_WRITING ? state & WRITER || state >= READER
                                   : state & (WRITER | WRITER_WAITING);
}

static tnr_status lock_for(tnr_thread *self, tnr_rwlock *lock, hold how, uint64_t deadline)
{
    for (;;) {
        tnr_status status = tnr_prepare_to_lock(self, lock, "take a read-write lock");
        if (status != TNR_OK)
            return status;
        uintptr_t state = load_state(lock);
        const tnr_held_lock *held =
            keeps_out(state, how) ? tnr_find_held(task_of(self), lock, ANY_HOLD) : NULL;
        if (held && (how == HELD_FOR_WRITING || hold_of(held) == HELD_FOR_WRITING))
            return tnr_fail(TNR_DEADLOCK, "this thread holds the read-write lock already");
        if (held || !keeps_out(state, how)) {
            uintptr_t taken = how == HELD_FOR_WRITING
                                  ? (state | WRITER) & ~(uintptr_t)WRITER_WAITING
                                  : state + READER;
            if (!swap_state(lock, state, taken))
                continue;
            tnr_add_held(task_of(self), lock, how);
            return TNR_OK;
        }
        uintptr_t waiting = state | SLEEPERS | (how == HELD_FOR_WRITING ? WRITER_WAITING : 0);
        wait_result result = swap_state(lock, state, waiting)
                                 ? tnr_wait_on(task_of(self), &lock->state, waiting, deadline)
                                 : WAIT_WOKEN;
        if (result == WAIT_WOKEN)
            continue;
        if (how == HELD_FOR_WRITING) {
            tnr_atomic_begin(self);
            clear_and_wake(lock, WRITER_WAITING);
            tnr_atomic_end(self);
        }
        tnr_deliver_in_wait(task_of(self));
        if (result == WAIT_TIMED_OUT)
            return tnr_report_deadline("a read-write lock");
    }
}

tnr_status tnr_rwlock_read(tnr_thread *self, tnr_rwlock *lock, uint64_t deadline)
{
    IN_RUNTIME;
    return lock_for(self, lock, HELD_FOR_READING, deadline);
}

tnr_status tnr_rwlock_write(tnr_thread *self, tnr_rwlock *lock, uint64_t deadline)
{
    IN_RUNTIME;
    return lock_for(self, lock, HELD_FOR_WRITING, deadline);
}

tnr_status tnr_rwlock_unlock(tnr_thread *self, tnr_rwlock *lock)
{
    return tnr_unlock(self, lock, ANY_HOLD, "release a read-write lock");
}
