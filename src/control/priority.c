#include "control/priority.h"

#include "control/registry.h"
#include "platform/error.h"
#include "thread/sleep.h"

atomic_bool tnr_priorities_are_used;

tnr_status tnr_check_priority(int priority)
{
    if (priority < TNR_LOWEST_PRIORITY || priority > TNR_HIGHEST_PRIORITY)
        return tnr_fail(TNR_INVALID, "%d is not a priority: they go from %d to %d", priority,
                        TNR_LOWEST_PRIORITY, TNR_HIGHEST_PRIORITY);
    if (priority && !tnr_priorities_are_used)
        tnr_priorities_are_used = true;
    return TNR_OK;
}

void tnr_set_inherited(task *t, int priority)
{
    t->inherited_priority = priority;
    int higher = priority > t->own_priority ? priority : t->own_priority;
    if (atomic_exchange(&t->priority, higher) == higher)
        return;
    tnr_thread_wake(&t->thread);
    if (t->thread.is_fiber)
        tnr_fiber_hooks.rank_again(t);
}

void tnr_lend_priority(task *self, const uintptr_t *holder, uintptr_t value)
{
    if (!tnr_priorities_are_used)
        return;
    task *t = (task *)(value & ~(uintptr_t)1);
    lock_control(self);
    /* A holder takes this lock after it has let go, and so undoes a loan that comes late. */
    if (__atomic_load_n(holder, __ATOMIC_SEQ_CST) == value && !was_left_in_parent(&t->thread) &&
        self->priority > t->inherited_priority)
        tnr_set_inherited(t, self->priority);
    unlock_control(self);
}

tnr_status tnr_set_priority(tnr_thread *self, tnr_thread_id target, int priority)
{
    IN_RUNTIME;
    tnr_status status = check_caller(self, "set a priority");
    if (status == TNR_OK)
        status = tnr_check_priority(priority);
    if (status != TNR_OK)
        return status;
    lock_control(task_of(self));
    task *t = tnr_find_task(target);
    if (t) {
        t->own_priority = priority;
        tnr_set_inherited(t, t->inherited_priority);
    }
    unlock_control(task_of(self));
    return t ? TNR_OK : tnr_refuse_id(target);
}

int tnr_priority(const tnr_thread *self)
{
    return self ? ((const task *)self)->priority : 0;
}
