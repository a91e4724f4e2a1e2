#include "control/exhaustion.h"

#include "control/frames.h"
#include "platform/error.h"

typedef struct {
    size_t size;
    bool was_handling;
} exhaustion;

static void *offer(tnr_thread *self, void *argument)
{
    tnr_condition condition = {.type = TNR_OUT_OF_MEMORY,
                               .message = "out of memory",
                               .data = ((exhaustion *)argument)->size};
    thread_of(self)->handles_exhaustion = true;
    return tnr_offer_condition(task_of(self), &condition, false) ? self : NULL;
}

static void close_reserve(tnr_thread *self, void *argument)
{
    thread_of(self)->handles_exhaustion = ((exhaustion *)argument)->was_handling;
}

bool tnr_raise_exhaustion(thread *self, size_t size)
{
    if (!task_of(self)->handlers || self->system_depth)
        return false;
    error_state cause = *tnr_last_error();
    void *resumed = NULL;
    step_out_of_runtime(self);
    tnr_protect(&self->public, offer, close_reserve, &(exhaustion){size, self->handles_exhaustion},
                &resumed);
    enter_runtime(self);
    *tnr_last_error() = cause;
    return resumed != NULL;
}
