/* A mutex is its owner's record, plus CONTENDED if a thread may be asleep on it. Releasing it wakes
 * one of those and clears the bit, so a thread that has been woken must set the bit again before it
 * gives up, or take the mutex with the bit set. It always does: it can time out or be interrupted
 * only in its next wait. */
#include "control/priority.h"
#include "control/wait.h"
#include "platform/error.h"
#include "sync/locks.h"

enum {
    CONTENDED = 1,
    /* Pauses before each look at a mutex that is held. Looking rarely leaves its line with the
     * holder, and all of them together take about as long as sleeping and waking would. */
    FIRST_BACKOFF = 16,
    LAST_BACKOFF = 256
};

static uintptr_t load_owner(const tnr_mutex *mutex)
{
    return __atomic_load_n(&mutex->owner, __ATOMIC_SEQ_CST);
}

static bool swap_owner(tnr_mutex *mutex, uintptr_t from, uintptr_t to)
{
    return __atomic_compare_exchange_n(&mutex->owner, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

bool tnr_mutex_is_held(const tnr_thread *self, const tnr_mutex *mutex)
{
    return self && (load_owner(mutex) & ~(uintptr_t)CONTENDED) == (uintptr_t)self;
}

static void return_priority(task *self)
{
    take_lock(&tnr_control_lock);
    int highest = TNR_LOWEST_PRIORITY;
    for (const tnr_held_lock *held = self->held_base + 1; held < public_of(self)->held_top;
         held++) {
        const tnr_mutex *mutex = held->lock;
        /* One that is not contended is released without coming here. Its waiters will lend again.
         */
        int priority = hold_of(held) == HELD_MUTEX && load_owner(mutex) & CONTENDED
                           ? tnr_highest_waiting(&mutex->owner)
                           : highest;
        highest = priority > highest ? priority : highest;
    }
    tnr_set_inherited(self, highest);
    drop_lock(&tnr_control_lock);
}

void tnr_mutex_release(tnr_mutex *mutex)
{
    uintptr_t owner = __atomic_exchange_n(&mutex->owner, 0, __ATOMIC_SEQ_CST);
    if (!(owner & CONTENDED))
        return;
    tnr_wake(&mutex->owner, 1);
    if (tnr_priorities_are_used)
        return_priority((task *)(owner - CONTENDED));
}

/* Records outlast their threads, so an owner can always be looked at. */
static bool is_running(uintptr_t owner)
{
    return !__atomic_load_n(&((const thread *)(owner & ~(uintptr_t)CONTENDED))->suspended_at,
                            __ATOMIC_RELAXED);
}

static bool spin_until_free(const tnr_mutex *mutex, unsigned *backoff)
{
    for (; *backoff <= LAST_BACKOFF; *backoff *= 2) {
        for (unsigned i = 0; i < *backoff; i++)
            cpu_relax();
        if (!load_owner(mutex)) {
            *backoff *= 2;
            return true;
        }
    }
    return false;
}

/* Takes the word. The caller is in the runtime, so nothing unwinds between this and its entry.
 * Gives TNR_DEADLOCK if the thread has it already, or an interrupt takes and keeps it. */
static tnr_status acquire(task *self, tnr_mutex *mutex, uint64_t deadline)
{
    uintptr_t mine = (uintptr_t)self;
    for (unsigned backoff = deadline ? FIRST_BACKOFF : LAST_BACKOFF + 1;;) {
        uintptr_t owner = load_owner(mutex);
        if (!owner) {
            if (swap_owner(mutex, 0, mine))
                return TNR_OK;
        } else if ((owner & ~(uintptr_t)CONTENDED) == (uintptr_t)self) {
            return TNR_DEADLOCK;
        } else if (!(is_running(owner) && spin_until_free(mutex, &backoff)) &&
                   swap_owner(mutex, owner, owner | CONTENDED)) {
            const word_wait wait = {"a mutex", &mutex->owner, owner | CONTENDED, deadline,
                                    .holder = &mutex->owner};
            if (!tnr_wait_and_deliver(self, &wait))
                return TNR_TIMED_OUT;
            mine |= CONTENDED;
            backoff = FIRST_BACKOFF;
        }
    }
}

tnr_status tnr_lock_mutex(tnr_thread *self, tnr_mutex *mutex, uint64_t deadline, bool recursive)
{
    tnr_status status = tnr_prepare_to_lock(self, mutex, "lock a mutex");
    if (status != TNR_OK)
        return status;
    status = acquire(task_of(self), mutex, deadline);
    bool again = status == TNR_DEADLOCK;
    if (again && !recursive)
        return tnr_fail(TNR_DEADLOCK, "cannot lock a mutex that this thread holds already");
    if (status == TNR_TIMED_OUT)
        return tnr_report_deadline("a mutex");
    /* An interrupt may have kept locks, and so used up the room. */
    status = tnr_prepare_to_lock(self, mutex, "lock a mutex");
    if (status == TNR_OK) {
        tnr_add_held(task_of(self), mutex, again ? HELD_AGAIN : HELD_MUTEX);
    } else if (!again) {
        tnr_atomic_begin(self);
        tnr_mutex_release(mutex);
        tnr_atomic_end(self);
    }
    return status;
}

tnr_status tnr_mutex_lock_slowly(tnr_thread *self, tnr_mutex *mutex, uint64_t deadline)
{
    IN_RUNTIME;
    end_inline_sequence(self);
    return tnr_lock_mutex(self, mutex, deadline, false);
}

tnr_status tnr_mutex_lock_recursive(tnr_thread *self, tnr_mutex *mutex, uint64_t deadline)
{
    IN_RUNTIME;
    return tnr_lock_mutex(self, mutex, deadline, true);
}

tnr_status tnr_mutex_unlock_slowly(tnr_thread *self, tnr_mutex *mutex)
{
    IN_RUNTIME;
    end_inline_sequence(self);
    /* An interrupt in a condition variable's wait finds entries for a mutex that is not held. */
    unsigned holds =
        mutex && tnr_mutex_is_held(self, mutex) ? 1U << HELD_MUTEX | 1U << HELD_AGAIN : 0;
    return tnr_unlock(self, mutex, holds, "unlock a mutex");
}

void tnr_mutex_take_back(task *self, tnr_mutex *mutex)
{
    if (acquire(self, mutex, TNR_FOREVER) == TNR_DEADLOCK)
        change_hold(tnr_find_held(self, mutex, 1U << HELD_MUTEX), HELD_AGAIN);
    change_hold(tnr_find_held(self, mutex, 1U << SET_ASIDE), HELD_MUTEX);
}
