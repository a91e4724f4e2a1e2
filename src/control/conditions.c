/* Handlers, and offering conditions to them. */
#include "control/frames.h"
#include "control/stack_guard.h"
#include "platform/error.h"

bool tnr_offer_condition(task *self, tnr_condition *condition, bool is_trap)
{
    frame *innermost = self->handlers;
    bool resumed = false;
    for (frame *f = innermost; f && !resumed; f = f->handlers) {
        if (is_trap && f->foreign_depth != public_of(self)->foreign_depth)
            break;
        self->handlers = f->handlers;
        resumed = f->handler(public_of(self), condition, f->data) == TNR_RESUME;
    }
    self->handlers = innermost;
    return resumed;
}

tnr_status tnr_raise(tnr_thread *self, tnr_condition *condition)
{
    tnr_status status = check_may_wait(self, "raise a condition");
    if (status != TNR_OK)
        return status;
    if (!condition)
        return tnr_fail(TNR_INVALID, "cannot raise a null condition");
    if (tnr_offer_condition(task_of(self), condition, false))
        return TNR_OK;
    return tnr_fail(TNR_UNHANDLED, "no handler took a condition of type %d: %s", condition->type,
                    condition->message ? condition->message : "it has no message");
}

static tnr_status run_with_handler(tnr_thread *self, frame *f, tnr_function *body, void *argument,
                                   void **result)
{
    tnr_status status = tnr_check_body(self, body, "handle conditions");
    if (status != TNR_OK)
        return status;
    tnr_make_reserve(task_of(self));
    return tnr_run_in_frame(task_of(self), f, body, argument) ? give_result(f, result, TNR_OK)
                                                              : TNR_THROWN;
}

tnr_status tnr_with_handler(tnr_thread *self, tnr_handler *handler, void *data, tnr_function *body,
                            void *argument, void **result)
{
    IN_RUNTIME;
    if (!handler)
        return tnr_fail(TNR_INVALID, "cannot handle conditions with a null handler");
    frame f = {.type = HANDLER_FRAME, .handler = handler, .data = data};
    return run_with_handler(self, &f, body, argument, result);
}

typedef struct {
    frame frame;
    tnr_condition *caught;
} attempt;

static tnr_verdict catch_condition(tnr_thread *self, tnr_condition *condition, void *data)
{
    attempt *a = data;
    if (condition->type == TNR_TIMEOUT)
        return TNR_DECLINE;
    enter_runtime(thread_of(self));
    if (a->caught) {
        *a->caught = *condition;
        a->caught->registers = NULL;
    }
    tnr_unwind(task_of(self), &a->frame, NULL);
}

tnr_status tnr_try(tnr_thread *self, tnr_function *body, void *argument, void **result,
                   tnr_condition *caught)
{
    IN_RUNTIME;
    attempt a = {{.type = HANDLER_FRAME, .handler = catch_condition, .data = &a}, caught};
    return run_with_handler(self, &a.frame, body, argument, result);
}
