/* A condition variable counts its notifications, and a waiter waits for the count to change. So one
 * that is off the queue to run an interrupt misses none. */
#include "control/delivery.h"
#include "control/wait.h"
#include "platform/error.h"
#include "sync/locks.h"

static uintptr_t count_of(const tnr_condvar *condvar)
{
    return __atomic_load_n(&condvar->notifications, __ATOMIC_SEQ_CST);
}

static bool await_notification(task *self, tnr_condvar *condvar, uintptr_t seen, uint64_t deadline)
{
    while (count_of(condvar) == seen)
        if (!tnr_wait_and_deliver(self,
                                  &(word_wait){"a condition variable", &condvar->notifications,
                                               seen, .deadline = deadline}))
            return false;
    return true;
}

tnr_status tnr_condvar_wait(tnr_thread *self, tnr_condvar *condvar, tnr_mutex *mutex,
                            uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = tnr_prepare_to_lock(self, mutex, "wait with a mutex");
    if (status != TNR_OK)
        return status;
    task *t = task_of(self);
    tnr_held_lock *held = tnr_find_held(t, mutex, 1U << HELD_MUTEX);
    if (!held)
        return tnr_fail(TNR_WRONG_STATE, "cannot wait with a mutex that this thread does not hold");
    uintptr_t seen = count_of(condvar);
    tnr_atomic_begin(self);
    change_hold(held, SET_ASIDE);
    tnr_add_held(t, mutex, TO_TAKE_BACK);
    tnr_mutex_release(mutex);
    tnr_atomic_end(self);

    bool notified = await_notification(t, condvar, seen, deadline);
    /* If it unwinds before it has the mutex, the notification must go to another waiter. */
    bool owes = notified && tnr_prepare_to_lock(self, condvar, "wait") == TNR_OK;
    if (owes)
        tnr_add_held(t, condvar, TO_PASS_ON);
    tnr_mutex_take_back(t, mutex);
    tnr_atomic_begin(self);
    if (owes)
        tnr_remove_held(t, tnr_find_held(t, condvar, 1U << TO_PASS_ON));
    tnr_remove_held(t, tnr_find_held(t, mutex, 1U << TO_TAKE_BACK));
    tnr_atomic_end(self);
    return notified ? TNR_OK : tnr_report_deadline("a notification");
}

void tnr_condvar_release(tnr_condvar *condvar, size_t waiters)
{
    __atomic_fetch_add(&condvar->notifications, 1, __ATOMIC_SEQ_CST);
    tnr_wake(&condvar->notifications, waiters);
}

static tnr_status notify(tnr_thread *self, tnr_condvar *condvar, size_t count)
{
    tnr_status status = check_caller(self, "notify");
    if (status != TNR_OK)
        return status;
    tnr_atomic_begin(self);
    tnr_condvar_release(condvar, count);
    tnr_atomic_end(self);
    return TNR_OK;
}

tnr_status tnr_condvar_notify(tnr_thread *self, tnr_condvar *condvar)
{
    IN_RUNTIME;
    return notify(self, condvar, 1);
}

tnr_status tnr_condvar_broadcast(tnr_thread *self, tnr_condvar *condvar)
{
    IN_RUNTIME;
    return notify(self, condvar, SIZE_MAX);
}

tnr_status tnr_wait_until(tnr_thread *self, tnr_condvar *changed, tnr_predicate *predicate,
                          void *data, uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "wait for a predicate");
    if (status != TNR_OK)
        return status;
    for (bool late = false;;) {
        uintptr_t seen = count_of(changed);
        step_out_of_runtime(thread_of(self));
        bool holds = predicate(self, data);
        enter_runtime(thread_of(self));
        if (holds)
            return TNR_OK;
        if (late)
            return tnr_report_deadline("a predicate");
        /* Broadcasts may come so fast that no wait gets as far as interrupts or its deadline. */
        tnr_deliver_in_wait(task_of(self));
        late = !await_notification(task_of(self), changed, seen, deadline) || tnr_now() >= deadline;
    }
}
