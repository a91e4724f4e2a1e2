/* What all locks share: an entry on the holder's list. */
#pragma once

#include <tenure/sync.h>

#include "control/held.h"

/* The low bits of an entry's stamp. */
typedef enum {
    HELD_MUTEX,
    HELD_AGAIN, /* a mutex that has an entry below */
    HELD_SPINLOCK,
    HELD_FOR_READING,
    HELD_FOR_WRITING,
    SET_ASIDE,    /* a mutex that has been released for a wait */
    TO_TAKE_BACK, /* that wait */
    TO_PASS_ON    /* a condition variable whose notification it has had */
} hold;

_Static_assert((int)TO_PASS_ON < (int)TNR_STAMP_UNIT, "a hold must fit below the stamp");

static inline hold hold_of(const tnr_held_lock *held)
{
    return (hold)(held->stamp % TNR_STAMP_UNIT);
}

static inline void change_hold(tnr_held_lock *held, hold how)
{
    held->stamp = held->stamp / TNR_STAMP_UNIT * TNR_STAMP_UNIT + how;
}

/* Installs the hook by which unwinding releases locks. */
void tnr_locks_open(void);

/* The topmost entry for a lock whose hold is in this set, with bit n for hold n; or null. */
tnr_held_lock *tnr_find_held(task *self, const void *lock, unsigned holds);

/* The steps before and after taking a lock's word, both in the runtime, so that nothing unwinds
 * between. The first checks the caller and makes room on the list, which an interrupt may use up
 * again. */
tnr_status tnr_prepare_to_lock(tnr_thread *self, const void *lock, const char *action);
void tnr_add_held(task *self, void *lock, hold how);

/* Removes an entry, in a section. */
void tnr_remove_held(task *self, tnr_held_lock *held);

/* Releases the topmost hold in the set, or fails. */
tnr_status tnr_unlock(tnr_thread *self, void *lock, unsigned holds, const char *action);

/* Each type of lock's own part. These three are called in a section. */
void tnr_condvar_release(tnr_condvar *condvar, size_t waiters);
void tnr_mutex_release(tnr_mutex *mutex);
void tnr_rwlock_release(tnr_rwlock *lock, hold how);

/* And these in the runtime. The second is for a mutex that was set aside. */
tnr_status tnr_lock_mutex(tnr_thread *self, tnr_mutex *mutex, uint64_t deadline, bool recursive);
void tnr_mutex_take_back(task *self, tnr_mutex *mutex);
