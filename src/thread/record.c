#include "thread/record.h"

#include "platform/error.h"

_Thread_local thread *tnr_current_thread;

thread_hooks tnr_thread_hooks;

tnr_thread *tnr_self(void)
{
    return (tnr_thread *)current_thread();
}

tnr_status tnr_refuse_caller(const tnr_thread *self, const char *action)
{
    if (!current_thread())
        return tnr_fail(TNR_NOT_ATTACHED,
                        "cannot %s: this thread is not attached; call tnr_start or "
                        "tnr_thread_attach first",
                        action);
    if (self != tnr_self())
        return tnr_fail(TNR_NOT_ATTACHED, "cannot %s: `self` is not this thread's record", action);
    if (is_parked(current_thread()))
        return tnr_fail(TNR_WRONG_STATE, "cannot %s inside a blocking call; use tnr_call_unblocked",
                        action);
    if (current_thread()->announces)
        return tnr_fail(TNR_WRONG_STATE, "cannot %s inside the event callback", action);
    return tnr_fail(TNR_WRONG_STATE, "cannot %s inside %s section", action,
                    is_atomic(current_thread()) ? "a pseudo-atomic" : "the system");
}

tnr_status tnr_recheck_caller(const tnr_thread *self, const char *action)
{
    thread *caller = current_thread();
    if (!caller || &caller->public != self)
        return tnr_refuse_caller(self, action);
    enter_runtime(caller);
    tnr_status status = is_parked(caller) ? tnr_refuse_caller(self, action) : TNR_OK;
    step_out_of_runtime(caller);
    return status;
}

bool tnr_is_fiber(const tnr_thread *record)
{
    return record && ((const thread *)record)->is_fiber;
}
