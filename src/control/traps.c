/* The signal handler only decides whose fault it is. If it is ours, the thread is diverted to raise
 * the condition on its own stack. If every handler then declines, the instruction runs again, and
 * that second fault goes to the earlier signal handler as if we had never been there. */
#include "control/traps.h"

#include <tenure/traps.h>

#include "control/delivery.h"
#include "control/frames.h"
#include "control/interruptible.h"
#include "control/stack_guard.h"
#include "control/timers.h"
#include "platform/error.h"
#include "platform/handlers.h"
#include "thread/world.h"

#define NULL_ZONE (64 * KB)

enum {
    MAX_STEPS = 200000, /* about a second's worth */
    STEPS_FOR_INTERRUPT = 20000,
    FIRST_PATIENCE = 16
};

static const struct {
    int signal;
    unsigned raises, needed_by;
} signals[] = {
    {SIGSEGV, TNR_TRAP_MEMORY, TNR_TRAP_MEMORY | TNR_TRAP_STACK},
    {SIGBUS, TNR_TRAP_MEMORY, TNR_TRAP_MEMORY},
    {SIGFPE, TNR_TRAP_ARITHMETIC, TNR_TRAP_ARITHMETIC},
    {SIGILL, TNR_TRAP_INSTRUCTIONS, TNR_TRAP_INSTRUCTIONS},
    {SIGTRAP, TNR_TRAP_INSTRUCTIONS, TNR_TRAP_INSTRUCTIONS | TNR_TRAP_STACK},
};

static _Atomic unsigned enabled;
static atomic_bool stepping_is_wanted;

static tnr_condition describe_arithmetic(int code)
{
    static const struct {
        int code;
        unsigned exception;
        const char *message;
    } floats[] = {
        {FPE_FLTDIV, TNR_FLOAT_DIVISION_BY_ZERO, "floating-point division by zero"},
        {FPE_FLTOVF, TNR_FLOAT_OVERFLOW, "floating-point overflow"},
        {FPE_FLTUND, TNR_FLOAT_UNDERFLOW, "floating-point underflow"},
        {FPE_FLTRES, TNR_FLOAT_INEXACT, "inexact floating-point result"},
        {FPE_FLTINV, TNR_FLOAT_INVALID, "invalid floating-point operation"},
    };
    for (size_t i = 0; i < COUNT_OF(floats); i++)
        if (floats[i].code == code)
            return (tnr_condition){.type = TNR_FLOAT_EXCEPTION,
                                   .message = floats[i].message,
                                   .data = floats[i].exception};
    return (tnr_condition){.type = TNR_INTEGER_DIVISION,
                           .message = "integer division by zero, or its overflow"};
}

static char *trapping_instruction(const siginfo_t *info, const ucontext_t *context)
{
    char *next = tnr_context_instruction(context);
    return info->si_signo == SIGTRAP ? next - CPU_BREAKPOINT_SIZE : next;
}

static tnr_condition describe(const siginfo_t *info, ucontext_t *context)
{
    tnr_condition condition = {.type = TNR_WILD_ACCESS, .message = "access to an invalid address"};
    bool is_access = info->si_signo == SIGSEGV || info->si_signo == SIGBUS;
    if (info->si_signo == SIGFPE)
        condition = describe_arithmetic(info->si_code);
    else if (info->si_signo == SIGILL)
        condition =
            (tnr_condition){.type = TNR_ILLEGAL_INSTRUCTION, .message = "illegal instruction"};
    else if (info->si_signo == SIGTRAP)
        condition = (tnr_condition){.type = TNR_BREAKPOINT, .message = "breakpoint"};
    else if (info->si_code != SI_KERNEL &&
             (uintptr_t)info->si_addr < NULL_ZONE) /* else it has no address */
        condition =
            (tnr_condition){.type = TNR_NULL_ACCESS, .message = "access through a null pointer"};
    condition.address = is_access ? info->si_addr : trapping_instruction(info, context);
    condition.registers = (tnr_registers *)context;
    condition.in_foreign_code = !tnr_is_interruptible(trapping_instruction(info, context));
    return condition;
}

typedef struct {
    tnr_condition condition;
    bool resumed;
} trap;

static void offer_trap(task *self, void *argument)
{
    trap *t = argument;
    /* An interrupt must not unwind from under foreign code, even if a handler may. */
    uint32_t held_back = t->condition.in_foreign_code;
    public_of(self)->interrupts_disabled += held_back;
    step_out_of_runtime(&self->thread);
    t->resumed = tnr_offer_condition(self, &t->condition, true);
    enter_runtime(&self->thread);
    public_of(self)->interrupts_disabled -= held_back;
}

static void raise_diverted(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    task *self = task_of(current_thread());
    char *instruction = trapping_instruction(info, context);
    trap t = {describe(info, context), false};
    tnr_call_unexpectedly(self, offer_trap, &t);
    if (!t.resumed) {
        *(word *)tnr_register(context, TNR_REGISTER_PC) = (uintptr_t)instruction;
        self->declined_trap = (uintptr_t)instruction + 1; /* the instruction may be at null */
    }
    /* The rest of this function may count as interruptible, and what it resumes does not. Resuming
     * restores the mask. */
    if (t.condition.in_foreign_code)
        tnr_signals_block(NULL);
    step_out_of_runtime(&self->thread);
}

static bool may_unwind_from(const task *self, const ucontext_t *context)
{
    return self->handlers && self->handlers->foreign_depth == self->thread.public.foreign_depth &&
           !is_atomic(&self->thread) && !is_parked(&self->thread) && can_divert(context);
}

static void raise_overflow(task *self, void *unused)
{
    (void)unused;
    tnr_raise_overflow(self);
}

static void overflow_diverted(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    task *self = task_of(current_thread());
    tnr_call_unexpectedly(self, raise_overflow, NULL);
    step_out_of_runtime(&self->thread);
}

/* An overflow is raised at once in interruptible code. The runtime and sections raise it as they
 * end. Foreign code, such as malloc with its lock held, is stepped through until it returns.
 * Interrupts that keep missing are pursued in the same way. */
static void pursue(task *self, siginfo_t *info, ucontext_t *context)
{
    bool overflow =
        pending_interrupts(&self->thread) & PENDING_OVERFLOW && may_unwind_from(self, context);
    bool wanted = overflow || tnr_could_be_interrupted(self, context);
    bool arrived = wanted && tnr_is_interruptible(tnr_context_instruction(context));
    if (!tnr_context_single_step(context, wanted && !arrived && --self->steps_left))
        self->steps_left = 0;
    if (arrived && overflow)
        tnr_divert(self, info, context, overflow_diverted);
    else if (arrived)
        tnr_interrupt_context(&self->thread, info, context);
    else
        set_interrupted(&self->thread, INTERRUPTED_BY_RUNTIME);
}

void tnr_note_miss(task *self, ucontext_t *context)
{
    if (!self->misses && pending_interrupts(&self->thread) & PENDING_PREEMPTION)
        tnr_fiber_hooks.hurry();
    if (++self->misses < FIRST_PATIENCE + self->patience || self->steps_left ||
        !tnr_any_code_is_interruptible())
        return;
    if (!tnr_handler_of(SIGTRAP)) {
        stepping_is_wanted = true;
        tnr_timers_summon();
    } else if (tnr_context_single_step(context, true)) {
        self->steps_left = STEPS_FOR_INTERRUPT;
        /* If this is not enough, it must not spend all its time being stepped. */
        self->misses = 0;
        self->patience = 2 * self->patience + FIRST_PATIENCE;
    }
}

static bool is_enabled(const siginfo_t *info)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signals[i].signal == info->si_signo)
            return enabled & signals[i].raises &&
                   (info->si_signo != SIGTRAP || info->si_code != TRAP_TRACE);
    return false;
}

static bool take_fault(task *self, siginfo_t *info, ucontext_t *context)
{
    if (info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE && self->steps_left) {
        pursue(self, info, context);
        return true;
    }
    if (info->si_signo == SIGSEGV && tnr_open_reserve_at(self, info->si_addr)) {
        set_pending(self, PENDING_OVERFLOW);
        self->steps_left = MAX_STEPS;
        pursue(self, info, context);
        return true;
    }
    if (info->si_signo == SIGSEGV && tnr_stack_is_exhausted(self, info->si_addr, context)) {
        if (!tnr_handler_has_earlier(SIGSEGV))
            tnr_print_line("%s %llu has run out of stack: no handler unwound in time, or it was "
                           "in code that is not interruptible",
                           self->thread.is_fiber ? "fiber" : "thread",
                           (unsigned long long)self->id);
        return false;
    }
    bool declined = self->declined_trap == (uintptr_t)trapping_instruction(info, context) + 1;
    self->declined_trap = 0;
    return !declined && is_enabled(info) && may_unwind_from(self, context) &&
           tnr_divert(self, info, context, raise_diverted);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    task *self = task_of(current_thread());
    if (!self || !tnr_signal_is_fault(info) || !take_fault(self, info, context))
        tnr_handler_forward(info, context, false);
}

void tnr_prepare_stepping(void)
{
    if (!stepping_is_wanted || !atomic_exchange(&stepping_is_wanted, false))
        return;
    tnr_world_lock(NULL);
    if (!tnr_handler_of(SIGTRAP))
        tnr_handler_install(SIGTRAP, on_fault);
    tnr_world_unlock();
}

tnr_status tnr_enable_traps(tnr_thread *self, unsigned traps)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "enable traps");
    if (status != TNR_OK)
        return status;
    if (traps & ~(unsigned)TNR_TRAP_ALL)
        return tnr_fail(TNR_INVALID, "%#x is not a set of traps", traps);
    if (!tnr_any_code_is_interruptible())
        return tnr_fail(TNR_WRONG_STATE, "cannot enable traps: call tnr_declare_module first, so "
                                         "that your code can be told from libc's");
    tnr_world_lock(thread_of(self));
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (traps & signals[i].needed_by && !tnr_handler_of(signals[i].signal))
            tnr_handler_install(signals[i].signal, on_fault);
    enabled |= traps;
    tnr_overflow_is_trapped = enabled & TNR_TRAP_STACK;
    tnr_world_unlock();
    tnr_make_reserve(task_of(self));
    return TNR_OK;
}

void tnr_traps_close(void)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        tnr_handler_remove(signals[i].signal);
    enabled = 0;
    stepping_is_wanted = false;
    tnr_overflow_is_trapped = false;
}
