#include "sync/exclusive.h"

#include <tenure/interrupts.h>

#include "control/frames.h"
#include "platform/error.h"
#include "sync/locks.h"
#include "thread/world.h"

static tnr_mutex library_mutex, system_mutex;

tnr_status tnr_library_enter(tnr_thread *self, uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "enter the library section");
    if (status == TNR_OK)
        status = tnr_lock_mutex(self, &library_mutex, deadline, true);
    if (status == TNR_OK) {
        tnr_foreign_begin(self);
        task_of(self)->library_depth++;
    }
    return status;
}

tnr_status tnr_library_leave(tnr_thread *self)
{
    tnr_status status = check_caller(self, "leave the library section");
    if (status != TNR_OK)
        return status;
    if (!tnr_mutex_is_held(self, &library_mutex))
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot leave the library section, which this thread is not in");
    /* Unwinding to a frame that was made since would put the foreign depth back. */
    const frame *innermost = task_of(self)->frames;
    if (innermost &&
        tnr_find_held(task_of(self), &library_mutex, 1U << HELD_MUTEX | 1U << HELD_AGAIN)->stamp <
            innermost->stamp)
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot leave the library section in a body that began inside it");
    task_of(self)->library_depth--;
    tnr_mutex_unlock(self, &library_mutex);
    tnr_foreign_end(self);
    return TNR_OK;
}

tnr_status tnr_system_enter(tnr_thread *self, uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_caller(self, "enter the system section");
    if (status == TNR_OK && !thread_of(self)->system_depth)
        status = tnr_lock_mutex(self, &system_mutex, deadline, false);
    if (status == TNR_OK && !thread_of(self)->system_depth++)
        tnr_foreign_begin(self);
    return status;
}

tnr_status tnr_system_leave(tnr_thread *self)
{
    tnr_status status = check_caller(self, "leave the system section");
    if (status != TNR_OK)
        return status;
    thread *t = thread_of(self);
    if (!t->system_depth)
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot leave the system section, which this thread is not in");
    if (--t->system_depth)
        return TNR_OK;
    tnr_mutex_unlock(self, &system_mutex);
    if (t->carrier->deferred_signals) {
        set_interrupted(t, INTERRUPTED_BY_RUNTIME);
        tnr_atomic_check(self);
    }
    tnr_foreign_end(self);
    return TNR_OK;
}

void tnr_sections_forget_others(const tnr_thread *self)
{
    if (!tnr_mutex_is_held(self, &library_mutex))
        library_mutex = (tnr_mutex){0};
    if (!tnr_mutex_is_held(self, &system_mutex))
        system_mutex = (tnr_mutex){0};
}

typedef struct {
    tnr_thread *self;
    tnr_function *function;
    void *argument, **result;
} exclusive_call;

static void call_stopped(void *argument)
{
    const exclusive_call *call = argument;
    void *result = call->function(call->self, call->argument);
    if (call->result)
        *call->result = result;
}

static tnr_status stop_and_call(thread *self, void *call)
{
    tnr_atomic_begin(&self->public);
    return tnr_world_stop(self, call_stopped, call);
}

tnr_status tnr_run_exclusive(tnr_thread *self, tnr_function *function, void *argument,
                             void **result)
{
    IN_RUNTIME;
    tnr_status status = tnr_check_body(self, function, "run exclusively");
    if (status != TNR_OK)
        return status;
    status = tnr_with_world_lock(thread_of(self), stop_and_call,
                                 &(exclusive_call){self, function, argument, result});
    /* Only now, without the lock, since the section may owe a collection. */
    tnr_atomic_end(self);
    return status;
}
