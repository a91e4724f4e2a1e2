/* Locks and waits.
 *
 * Each is one word, ready when zero, and needs no destruction. It may be a raw member of a heap
 * object, which stays in place while the lock is held or waited for.
 *
 * A thread keeps a list of the locks that it holds. Unwinding releases those taken inside what it
 * leaves, and so does the end of the thread. No interrupt can split taking or releasing one.
 *
 * Taking a lock has acquire order, and releasing it release order.
 */
#ifndef TENURE_SYNC_H
#define TENURE_SYNC_H

#include <tenure/pseudo_atomic.h>
#include <tenure/timeout.h>

TNR_BEGIN_DECLARATIONS

typedef struct {
    uintptr_t owner; /* its record, with the low bit set if others may be asleep */
} tnr_mutex;

/* Both are entered inside an open sequence, and end it. */
TNR_API tnr_status tnr_mutex_lock_slowly(tnr_thread *self, tnr_mutex *mutex, uint64_t deadline);
TNR_API tnr_status tnr_mutex_unlock_slowly(tnr_thread *self, tnr_mutex *mutex);

/* Returns TNR_DEADLOCK if this thread holds it already. Waits. */
TNR_INLINE tnr_status tnr_mutex_lock(tnr_thread *self, tnr_mutex *mutex, uint64_t deadline)
{
    if (TNR_LIKELY(self)) {
        tnr_sequence_begin(self);
        tnr_held_lock *held = self->held_top;
        uintptr_t nobody = 0;
        /* Pairs with the release in tnr_mutex_unlock. */
        if (TNR_LIKELY(held != self->held_limit &&
                       __atomic_compare_exchange_n(&mutex->owner, &nobody, (uintptr_t)self, false,
                                                   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))) {
            held->lock = mutex;
            held->stamp = self->frame_stamp;
            self->held_top = held + 1;
            tnr_sequence_end(self);
            return TNR_OK;
        }
    }
    return tnr_mutex_lock_slowly(self, mutex, deadline);
}

/* The recursive lock: as above, but the owner may take it again. It unlocks as many times. Waits.
 */
TNR_API tnr_status tnr_mutex_lock_recursive(tnr_thread *self, tnr_mutex *mutex, uint64_t deadline);

/* Fails unless this thread holds it. Locks may be released in any order. */
TNR_INLINE tnr_status tnr_mutex_unlock(tnr_thread *self, tnr_mutex *mutex)
{
    if (TNR_LIKELY(self)) {
        tnr_sequence_begin(self);
        tnr_held_lock *held = self->held_top - 1;
        uintptr_t owner = (uintptr_t)self;
        if (TNR_LIKELY(held->lock == mutex && held->stamp % TNR_STAMP_UNIT == 0 &&
                       __atomic_compare_exchange_n(&mutex->owner, &owner, 0, false,
                                                   __ATOMIC_RELEASE, __ATOMIC_RELAXED))) {
            self->held_top = held;
            tnr_sequence_end(self);
            return TNR_OK;
        }
    }
    return tnr_mutex_unlock_slowly(self, mutex);
}

TNR_API bool tnr_mutex_is_held(const tnr_thread *self, const tnr_mutex *mutex);

typedef struct {
    uintptr_t notifications;
} tnr_condvar;

/* Releases the mutex, however many times it is held, waits for a notification, and takes the mutex
 * again, even past the deadline. One notification may end more than one wait, so test your
 * condition in a loop. Interrupts run with the mutex released; if one unwinds to code that held it,
 * it is taken again first. Waits. */
TNR_API tnr_status tnr_condvar_wait(tnr_thread *self, tnr_condvar *condvar, tnr_mutex *mutex,
                                    uint64_t deadline);
TNR_API tnr_status tnr_condvar_notify(tnr_thread *self, tnr_condvar *condvar);
TNR_API tnr_status tnr_condvar_broadcast(tnr_thread *self, tnr_condvar *condvar);

/* Returns once predicate(self, data) is true, with no mutex. It is tested now, and after each
 * broadcast on `changed`, which whoever makes it true must send. Waits. */
typedef bool tnr_predicate(tnr_thread *self, void *data);
TNR_API tnr_status tnr_wait_until(tnr_thread *self, tnr_condvar *changed, tnr_predicate *predicate,
                                  void *data, uint64_t deadline);

/* A semaphore has no owner, so unwinding does not give back what was taken. */
typedef struct {
    uintptr_t count;
} tnr_semaphore;

/* Takes one. Waits. */
TNR_API tnr_status tnr_semaphore_wait(tnr_thread *self, tnr_semaphore *semaphore,
                                      uint64_t deadline);
TNR_API tnr_status tnr_semaphore_post(tnr_thread *self, tnr_semaphore *semaphore, size_t count);

/* A waiting writer holds back new readers, but a reader may always read again. Asking to write
 * while holding it, or to read while writing, is TNR_DEADLOCK. */
typedef struct {
    uintptr_t state;
} tnr_rwlock;

/* The first two wait. */
TNR_API tnr_status tnr_rwlock_read(tnr_thread *self, tnr_rwlock *lock, uint64_t deadline);
TNR_API tnr_status tnr_rwlock_write(tnr_thread *self, tnr_rwlock *lock, uint64_t deadline);
TNR_API tnr_status tnr_rwlock_unlock(tnr_thread *self, tnr_rwlock *lock);

/* Like a mutex, but nobody wakes its waiters, which makes releasing it a plain store. */
typedef struct {
    uintptr_t owner;
} tnr_spinlock;

/* The first waits. */
TNR_API tnr_status tnr_spinlock_lock(tnr_thread *self, tnr_spinlock *lock, uint64_t deadline);
TNR_API tnr_status tnr_spinlock_unlock(tnr_thread *self, tnr_spinlock *lock);

/* The critical section for libraries that are not reentrant. One thread is inside at a time, it
 * nests, and it counts as foreign code, so interrupts wait for its end. Collections do not, and a
 * fiber may wait and be preempted in it. Entering waits, and leaving unwinds. */
TNR_API tnr_status tnr_library_enter(tnr_thread *self, uint64_t deadline);
TNR_API tnr_status tnr_library_leave(tnr_thread *self);

/* The system section is the same, but preemption and deferred signals wait for its end too, and
 * nothing switches inside. It may allocate and call libc. Waiting, yielding, unwinding and entering
 * the library section there give TNR_WRONG_STATE. */
TNR_API tnr_status tnr_system_enter(tnr_thread *self, uint64_t deadline);
TNR_API tnr_status tnr_system_leave(tnr_thread *self);

/* Calls a function with every other attached thread stopped outside a pseudo-atomic section, or
 * inside a blocking call, which goes on. All that each did before it stopped happens before the
 * call, and the call happens before all that each does afterwards. The function runs in a
 * pseudo-atomic section: the others may hold any lock, that of malloc too. Blocks. */
TNR_API tnr_status tnr_run_exclusive(tnr_thread *self, tnr_function *function, void *argument,
                                     void **result);

TNR_END_DECLARATIONS

#endif
