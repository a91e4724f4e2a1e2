/* Deciding when a thread's pending interrupts run, and running them. */
#pragma once

#include "control/task.h"

/* The hooks for the floors below. */
void tnr_interrupt_return(thread *self, const void *caller);
void tnr_interrupt_context(thread *self, siginfo_t *info, ucontext_t *context);

/* For a wait, which is one level into the runtime: whether something could be delivered, and doing
 * so. The second may also preempt. */
bool tnr_wait_is_interrupted(task *self);
void tnr_deliver_in_wait(task *self);

static inline void deliver_in_wait(task *self)
{
    if (pending_interrupts(&self->thread))
        tnr_deliver_in_wait(self);
}

static inline bool interrupts_are_enabled(uint32_t level, bool waiting)
{
    return !level || (waiting && level == TNR_OPEN_IN_WAITS);
}

static inline bool wait_is_interruptible(task *self)
{
    return public_of(self)->foreign_depth == 1 &&
           interrupts_are_enabled(public_of(self)->interrupts_disabled, true);
}

/* Whether something could be delivered at this context, if its code were interruptible. */
bool tnr_could_be_interrupted(task *self, const ucontext_t *context);

/* From a handler: has the thread call a function on its own stack, one level into the runtime, when
 * the handler returns. False if there is no room there. */
bool tnr_divert(task *self, const siginfo_t *info, ucontext_t *context, signal_function *function);

/* Calls client code that the interrupted code did not expect, keeping errno and the last error. */
void tnr_call_unexpectedly(task *self, void (*function)(task *, void *), void *argument);
