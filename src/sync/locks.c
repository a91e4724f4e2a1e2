#include "sync/locks.h"

#include <string.h>

#include "platform/error.h"

tnr_held_lock *tnr_find_held(task *self, const void *lock, unsigned holds)
{
    for (tnr_held_lock *held = public_of(self)->held_top; --held > self->held_base;)
        if (held->lock == lock && holds >> hold_of(held) & 1)
            return held;
    return NULL;
}

tnr_status tnr_prepare_to_lock(tnr_thread *self, const void *lock, const char *action)
{
    tnr_status status = check_may_wait(self, action);
    if (status != TNR_OK)
        return status;
    if (!lock)
        return tnr_fail(TNR_INVALID, "cannot %s that is null", action);
    if (self->held_top != self->held_limit)
        return TNR_OK;
    tnr_atomic_begin(self);
    bool has_room = tnr_held_make_room(task_of(self));
    tnr_atomic_end(self);
    return has_room ? TNR_OK : tnr_fail(TNR_NO_MEMORY, "no memory for the list of held locks");
}

void tnr_add_held(task *self, void *lock, hold how)
{
    tnr_thread *state = public_of(self);
    tnr_atomic_begin(state);
    *state->held_top++ = (tnr_held_lock){lock, state->frame_stamp + how};
    tnr_atomic_end(state);
}

void tnr_remove_held(task *self, tnr_held_lock *held)
{
    tnr_held_lock *top = --public_of(self)->held_top;
    if (held != top)
        memmove(held, held + 1, (size_t)(top - held) * sizeof *held);
}

static void release(void *lock, hold how)
{
    if (how == HELD_MUTEX)
        tnr_mutex_release(lock);
    else if (how == HELD_SPINLOCK) /* pairs with the exchange that takes it */
        __atomic_store_n(&((tnr_spinlock *)lock)->owner, 0, __ATOMIC_RELEASE);
    else if (how == HELD_FOR_READING || how == HELD_FOR_WRITING)
        tnr_rwlock_release(lock, how);
    else if (how == TO_PASS_ON)
        tnr_condvar_release(lock, 1);
}

tnr_status tnr_unlock(tnr_thread *self, void *lock, unsigned holds, const char *action)
{
    tnr_status status = check_caller(self, action);
    if (status != TNR_OK)
        return status;
    tnr_atomic_begin(self);
    tnr_held_lock *held = tnr_find_held(task_of(self), lock, holds);
    if (held) {
        hold how = hold_of(held);
        tnr_remove_held(task_of(self), held);
        release(lock, how);
    }
    tnr_atomic_end(self);
    return held ? TNR_OK
                : tnr_fail(TNR_WRONG_STATE, "cannot %s that this thread does not hold", action);
}

static void release_for_unwinding(task *self, tnr_held_lock held, uint64_t stamp)
{
    if (hold_of(&held) != TO_TAKE_BACK) {
        release(held.lock, hold_of(&held));
        return;
    }
    /* A mutex that is about to be released too is not worth waiting for. */
    const tnr_held_lock *set_aside = tnr_find_held(self, held.lock, 1U << SET_ASIDE);
    if (set_aside && set_aside->stamp < stamp) {
        tnr_atomic_end(public_of(self));
        tnr_mutex_take_back(self, held.lock);
        tnr_atomic_begin(public_of(self));
    }
}

void tnr_locks_open(void)
{
    tnr_release_held = release_for_unwinding;
}
