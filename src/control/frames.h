/* The chain of frames that unwinding passes through. Each is on the stack, in the runtime function
 * that calls a body. */
#pragma once

#include <setjmp.h>

#include <tenure/unwind.h>

#include "control/task.h"

typedef enum {
    CATCH_FRAME,
    CLEANUP_FRAME, /* unwinding stops here on its way */
    HANDLER_FRAME,
    TIMEOUT_FRAME,
    THREAD_FRAME /* under a spawned thread's function */
} frame_type;

typedef struct frame {
    frame_type type;
    struct frame *outer;

    /* The thread's state when the frame was made. */
    struct frame *handlers, *timeouts;
    size_t binding_count;
    uint64_t stamp, masked_signals;
    uint32_t interrupts_disabled, foreign_depth; /* the latter as the body has it */
    uint32_t library_depth, unexpected_depth;
    cpu_float_state float_state;

    union {
        tnr_value tag;
        struct {
            tnr_handler *handler;
            void *data;
        };
        struct {
            uint64_t deadline; /* TNR_FOREVER once it has fired */
            uint64_t earliest; /* of this one and those outside it */
        };
    };

    /* Set by the unwinding that arrives here. A null target is the end of a thread that has no
     * frame. */
    struct frame *target;
    void *value;
    jmp_buf jump;
} frame;

/* A timeout that was set with interrupts disabled can still fire, and the ones outside it then
 * cannot. */
static inline void update_earliest(frame *f)
{
    const frame *outer = f->timeouts;
    bool counts = outer && outer->interrupts_disabled >= f->interrupts_disabled;
    f->earliest = counts && outer->earliest < f->deadline ? outer->earliest : f->deadline;
}

/* Called in the runtime. Calls the body, outside it, with the frame on the chain. Returns true with
 * its result in `value`, or false if unwinding arrived. Either way the frame is off the chain
 * again. */
bool tnr_run_in_frame(task *self, frame *f, tnr_function *body, void *argument);

_Noreturn void tnr_unwind(task *self, frame *target, void *value);

/* Offers a condition to the handlers. A trap goes only to those at the thread's foreign depth: any
 * other would have to unwind through foreign code. Called outside the runtime. */
bool tnr_offer_condition(task *self, tnr_condition *condition, bool is_trap);

/* What the entry points that call a body share. */
tnr_status tnr_check_body(tnr_thread *self, tnr_function *body, const char *action);

static inline tnr_status give_result(const frame *f, void **result, tnr_status status)
{
    if (result)
        *result = f->value;
    return status;
}
