/* Unwinding goes from one frame to the next that has a cleanup, and so on to its target. Each step
 * first undoes bindings and locks, which may be on the stack, and then cuts the stack back: so a
 * cleanup has the room that its function had, even after an overflow.
 *
 * All of this is in the runtime, so no interrupt lands between two steps, or between linking a
 * frame and being ready to land in it. */
#include "control/frames.h"

#include "control/bindings.h"
#include "control/held.h"
#include "control/host_signals.h"
#include "control/lifecycle.h"
#include "control/stack_guard.h"
#include "control/timers.h"
#include "platform/error.h"

static void link_frame(task *self, frame *f)
{
    tnr_thread *state = public_of(self);
    if (self->reserve.low)
        tnr_check_stack(self);
    self->declined_trap = 0;
    f->outer = self->frames;
    f->handlers = self->handlers;
    f->timeouts = self->timeouts;
    f->binding_count = binding_count(self);
    f->stamp = state->frame_stamp += TNR_STAMP_UNIT;
    f->masked_signals = atomic_load(&self->masked_signals);
    f->interrupts_disabled = state->interrupts_disabled;
    f->foreign_depth = state->foreign_depth - 1;
    f->library_depth = self->library_depth;
    f->unexpected_depth = self->thread.unexpected_depth;
    f->float_state = cpu_get_float_state();
    self->frames = f;
    if (f->type == HANDLER_FRAME)
        self->handlers = f;
    if (f->type == TIMEOUT_FRAME) {
        self->timeouts = f;
        update_earliest(f);
        tnr_update_deadline(self);
    }
}

static void unlink_frame(task *self, const frame *f)
{
    tnr_unbind_to(self, f->binding_count);
    self->frames = f->outer;
    self->handlers = f->handlers;
    if (self->timeouts != f->timeouts) {
        self->timeouts = f->timeouts;
        tnr_update_deadline(self);
    }
    self->declined_trap = 0;
    if (reserve_is_open(self))
        tnr_close_reserve(self, f->target == f ? ARRIVAL_MARGIN : CLEANUP_MARGIN);
}

NEVER_INLINE bool tnr_run_in_frame(task *self, frame *f, tnr_function *body, void *argument)
{
    /* setjmp scrambles registers, so the callers' are pushed where the collector can read them. */
    __builtin_unwind_init();
    link_frame(self, f);
    if (_setjmp(f->jump)) {
        unlink_frame(self, f);
        return false;
    }
    step_out_of_runtime(&self->thread);
    void *value = body(public_of(self), argument);
    enter_runtime(&self->thread);
    f->value = value;
    unlink_frame(self, f);
    return true;
}

void tnr_unwind(task *self, frame *target, void *value)
{
    enter_runtime(&self->thread);
    tnr_disable_interrupts(public_of(self));
    frame *f = self->frames;
    while (f != target && f->type != CLEANUP_FRAME)
        f = f->outer;
    tnr_release_locks(self, f ? f->stamp : 0);
    if (!f)
        tnr_exit_attached(self, value);

    /* In this order, so that it never looks as if it were outside the runtime. */
    self->library_depth = 0;
    TNR_SIGNAL_FENCE();
    public_of(self)->foreign_depth = f->foreign_depth + 1;
    TNR_SIGNAL_FENCE();
    self->library_depth = f->library_depth;
    self->thread.unexpected_depth = f->unexpected_depth;
    public_of(self)->interrupts_disabled = f->interrupts_disabled;
    tnr_set_signal_mask(self, f->masked_signals);
    cpu_set_float_controls(f->float_state);
    f->target = target;
    f->value = value;
    _longjmp(f->jump, 1);
}

tnr_status tnr_check_body(tnr_thread *self, tnr_function *body, const char *action)
{
    return body ? check_may_wait(self, action)
                : tnr_fail(TNR_INVALID, "cannot %s with a null body", action);
}

tnr_status tnr_catch(tnr_thread *self, tnr_value tag, tnr_function *body, void *argument,
                     void **result)
{
    IN_RUNTIME;
    tnr_status status = tnr_check_body(self, body, "catch");
    if (status != TNR_OK)
        return status;
    frame f = {.type = CATCH_FRAME, .tag = tag};
    return give_result(&f, result,
                       tnr_run_in_frame(task_of(self), &f, body, argument) ? TNR_OK : TNR_THROWN);
}

tnr_status tnr_throw(tnr_thread *self, tnr_value tag, void *value)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "throw");
    if (status != TNR_OK)
        return status;
    for (frame *f = task_of(self)->frames; f; f = f->outer)
        if (f->type == CATCH_FRAME && f->tag == tag)
            tnr_unwind(task_of(self), f, value);
    return tnr_fail(TNR_INVALID, "cannot throw: nothing catches the tag %#zx", (size_t)tag);
}

tnr_status tnr_protect(tnr_thread *self, tnr_function *body, tnr_cleanup *cleanup, void *argument,
                       void **result)
{
    IN_RUNTIME;
    tnr_status status = tnr_check_body(self, body, "protect");
    if (status != TNR_OK)
        return status;
    if (!cleanup)
        return tnr_fail(TNR_INVALID, "cannot protect with a null cleanup");
    frame f = {.type = CLEANUP_FRAME};
    bool returned = tnr_run_in_frame(task_of(self), &f, body, argument);
    tnr_disable_interrupts(self);
    step_out_of_runtime(thread_of(self));
    cleanup(self, argument);
    enter_runtime(thread_of(self));
    self->interrupts_disabled--;
    if (!returned)
        tnr_unwind(task_of(self), f.target, f.value);
    return give_result(&f, result, TNR_OK);
}
