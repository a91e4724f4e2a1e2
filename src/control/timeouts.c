#include "control/timeouts.h"

#include "control/frames.h"
#include "control/timers.h"
#include "platform/error.h"

tnr_status tnr_with_timeout(tnr_thread *self, uint64_t duration, tnr_function *body, void *argument,
                            void **result)
{
    IN_RUNTIME;
    tnr_status status = tnr_check_body(self, body, "set a timeout");
    if (status == TNR_OK)
        status = tnr_timers_start(task_of(self));
    if (status != TNR_OK)
        return status;
    frame f = {.type = TIMEOUT_FRAME, .deadline = tnr_after(duration)};
    if (tnr_run_in_frame(task_of(self), &f, body, argument))
        return give_result(&f, result, TNR_OK);
    return tnr_fail(TNR_TIMED_OUT, "a timeout of %llu ns expired", (unsigned long long)duration);
}

/* The chain leads outwards, so it is reversed to be walked inwards, and restored on the way. */
static void recompute_earliest(frame *innermost, frame *unchanged)
{
    frame *reversed = NULL;
    for (frame *f = innermost, *outer; f != unchanged; f = outer) {
        outer = f->timeouts;
        f->timeouts = reversed;
        reversed = f;
    }
    for (frame *f = reversed, *outer = unchanged, *inner; f; outer = f, f = inner) {
        inner = f->timeouts;
        f->timeouts = outer;
        update_earliest(f);
    }
}

void tnr_run_timeout(task *self)
{
    clear_pending(self, PENDING_TIMEOUT);
    uint64_t now = tnr_now();
    frame *expired = NULL;
    for (frame *f = self->timeouts;
         f && f->earliest <= now && f->interrupts_disabled >= self->timeouts->interrupts_disabled;
         f = f->timeouts)
        if (f->deadline <= now)
            expired = f;
    if (expired) {
        expired->deadline = TNR_FOREVER;
        recompute_earliest(self->timeouts, expired->timeouts);
    }
    tnr_update_deadline(self);
    if (!expired)
        return;
    tnr_condition condition = {.type = TNR_TIMEOUT, .message = "timeout"};
    step_out_of_runtime(&self->thread);
    if (!tnr_offer_condition(self, &condition, false))
        tnr_unwind(self, expired, NULL);
    enter_runtime(&self->thread);
}
