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

#define WRITERS_GRACE (20 * TNR_MILLISECOND)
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

/* False if the deadline has passed. */
static bool wait_for_turn(task *self, tnr_rwlock *lock, uintptr_t state, hold how,
                          uint64_t deadline)
{
    /* A free lock is being kept for a writer that has been woken. If that was lost in a fork, it
     * never comes. */
    bool kept_for_writer = state < READER && !(state & WRITER);
    uint64_t until = kept_for_writer && tnr_after(WRITERS_GRACE) < deadline
                         ? tnr_after(WRITERS_GRACE)
                         : deadline;
    uintptr_t waiting = state | SLEEPERS | (how == HELD_FOR_WRITING ? WRITER_WAITING : 0);
    wait_result result = swap_state(lock, state, waiting)
                             ? tnr_wait_on(self, &(word_wait){"a read-write lock", &lock->state,
                                                              waiting, .deadline = until})
                             : WAIT_WOKEN;
    if (result == WAIT_WOKEN)
        return true;
    if (how == HELD_FOR_WRITING ||
        (kept_for_writer && result == WAIT_TIMED_OUT && until != deadline)) {
        tnr_atomic_begin(public_of(self));
        clear_and_wake(lock, WRITER_WAITING);
        tnr_atomic_end(public_of(self));
    }
    tnr_deliver_in_wait(self);
    return result != WAIT_TIMED_OUT || until != deadline;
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
        if (!wait_for_turn(task_of(self), lock, state, how, deadline))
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
    IN_RUNTIME;
    return tnr_unlock(self, lock, ANY_HOLD, "release a read-write lock");
}
