/* Whoever makes an interrupt pending sets its bit and then tells the thread in every way that might
 * reach it: the interrupted flag for one that allocates, a wake-up for one that waits, and the
 * signal for one that computes. A thread that disables interrupts, or enters foreign code, looks at
 * the bits when it comes back. That leaves one caught in code that is not interruptible, so the
 * timer thread signals again for as long as a bit is set, and one that is always caught there is
 * single-stepped out (traps.c). tests/model/wait.pml is a model of how an interrupt reaches a wait.
 */
#include "control/delivery.h"

#include <errno.h>

#include "control/host_signals.h"
#include "control/interruptible.h"
#include "control/interrupts.h"
#include "control/lifecycle.h"
#include "control/stack_guard.h"
#include "control/timeouts.h"
#include "control/traps.h"
#include "platform/error.h"

/* The pending bits that could be delivered, were it not for `own_depth` levels of the runtime. */
static uint32_t deliverable(task *self, uint32_t own_depth, bool waiting)
{
    const tnr_thread *state = public_of(self);
    uint32_t foreign = state->foreign_depth - own_depth;
    if (foreign != self->library_depth || is_atomic(&self->thread) || is_parked(&self->thread))
        return 0;
    uint32_t level = state->interrupts_disabled;
    uint32_t allowed = PENDING_OVERFLOW | (level <= self->timeout_level ? PENDING_TIMEOUT : 0U);
    if (interrupts_are_enabled(level, waiting))
        allowed = UINT32_MAX;
    return pending_interrupts(&self->thread) & ((foreign ? 0 : allowed) | PENDING_PREEMPTION);
}

void tnr_call_unexpectedly(task *self, void (*function)(task *, void *), void *argument)
{
    int saved_errno = errno;
    error_state saved_error = *tnr_last_error();
    cpu_float_state float_state = cpu_get_float_state();
    self->thread.unexpected_depth++;
    function(self, argument);
    self->thread.unexpected_depth--;
    cpu_set_float_state(float_state);
    *tnr_last_error() = saved_error;
    errno = saved_errno;
}

static void end_abandoned(task *self)
{
    clear_pending(self, PENDING_ABANDONMENT);
    tnr_end_thread(self, NULL, true);
}

/* Each of these takes one item, in the runtime, and steps out to run it. */
static void run_one(task *self, void *bits)
{
    uint32_t due = *(uint32_t *)bits;
    if (due & PENDING_OVERFLOW)
        tnr_raise_overflow(self);
    else if (due & PENDING_TIMEOUT)
        tnr_run_timeout(self);
    else if (due & PENDING_SIGNALS)
        tnr_run_host_signal(self);
    else if (due & PENDING_FUNCTIONS)
        tnr_run_next_interrupt(self);
    else
        end_abandoned(self);
}

static void preempt(task *self, bool waiting)
{
    clear_pending(self, PENDING_PREEMPTION);
    self->thread.unexpected_depth += !waiting;
    tnr_fiber_hooks.preempt(self);
    self->thread.unexpected_depth -= !waiting;
}

static void deliver(task *self, bool waiting)
{
    for (uint32_t due; (due = deliverable(self, 1, waiting));) {
        self->misses = self->patience = 0;
        if (due & PENDING_PREEMPTION) {
            preempt(self, waiting);
            continue;
        }
        uint32_t disabled = public_of(self)->interrupts_disabled++;
        tnr_call_unexpectedly(self, run_one, &due);
        public_of(self)->interrupts_disabled = disabled;
    }
}

void tnr_deliver_in_wait(task *self)
{
    deliver(self, true);
}

bool tnr_wait_is_interrupted(task *self)
{
    return deliverable(self, 1, true) & ~(uint32_t)PENDING_PREEMPTION;
}

void tnr_deliver_interrupts(tnr_thread *self)
{
    if (thread_of(self) != current_thread())
        return;
    /* One that comes after the last look inside finds the thread in the runtime, and sends no
     * signal. */
    while (deliverable(task_of(self), 0, false)) {
        enter_runtime(thread_of(self));
        deliver(task_of(self), false);
        step_out_of_runtime(thread_of(self));
    }
}

void tnr_interrupt_return(thread *self, const void *caller)
{
    if (self->public.foreign_depth > task_of(self)->library_depth)
        return;
    if (is_atomic(self))
        set_interrupted(self, INTERRUPTED_BY_RUNTIME);
    else if (deliverable(task_of(self), 0, false) && tnr_is_interruptible(caller))
        tnr_deliver_interrupts(&self->public);
}

bool tnr_divert(task *self, const siginfo_t *info, ucontext_t *context, signal_function *function)
{
    if (!tnr_make_room_on_stack(self, context))
        return false;
    /* Signals that a section deferred may be unblocked before the copy is resumed, and must stay
     * so. */
    uint64_t deferred = atomic_load(&self->thread.carrier->deferred_signals);
    for (; deferred; deferred &= deferred - 1)
        sigdelset(&context->uc_sigmask, __builtin_ctzll(deferred) + 1);
    ucontext_t *copy = tnr_context_divert(info, context, function);
    if (self->thread.is_fiber)
        detach_from_signal_stack(copy);
    enter_runtime(&self->thread);
    return true;
}

static void deliver_diverted(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    task *self = task_of(current_thread());
    deliver(self, false);
    step_out_of_runtime(&self->thread);
}

bool tnr_could_be_interrupted(task *self, const ucontext_t *context)
{
    return deliverable(self, 0, false) && can_divert(context);
}

void tnr_interrupt_context(thread *self, siginfo_t *info, ucontext_t *context)
{
    if (is_atomic(self))
        set_interrupted(self, INTERRUPTED_BY_RUNTIME);
    else if (!tnr_could_be_interrupted(task_of(self), context))
        return;
    else if (tnr_is_interruptible(tnr_context_instruction(context)))
        tnr_divert(task_of(self), info, context, deliver_diverted);
    else
        tnr_note_miss(task_of(self), context);
}
