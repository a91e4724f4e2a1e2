#include "thread/record.h"

#include "platform/error.h"

_Thread_local thread *tnr_current_thread;

thread_hooks tnr_thread_hooks;

tnr_thread *tnr_self(void)
{
    return (tnr_thread *)tnr_current_thread;
}

tnr_status tnr_refuse_caller(const tnr_thread *self, const char *action)
{
    if (!tnr_current_thread)
        return tnr_fail(TNR_NOT_ATTACHED,
                        "cannot %s: this thread is not attached; call tnr_start or "
                        "tnr_thread_attach first",
                        action);
    if (self != tnr_self())
        return tnr_fail(TNR_NOT_ATTACHED, "cannot %s: `self` is not this thread's record", action);
    if (is_parked(tnr_current_thread))
        return tnr_fail(TNR_WRONG_STATE, "cannot %s inside a blocking call; use tnr_call_unblocked",
                        action);
    if (tnr_current_thread->announces)
        return tnr_fail(TNR_WRONG_STATE, "cannot %s inside the event callback", action);
    return tnr_fail(TNR_WRONG_STATE, "cannot %s inside a pseudo-atomic section", action);
}
