/* Sending and masking signals, and the stack that handlers run on. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "platform/cpu.h"

/* Sends a signal to a thread of this process, marked so that tnr_signal_is_ours knows it. */
void tnr_signal_send(pid_t thread, int signal);
bool tnr_signal_is_ours(const siginfo_t *info);

/* Makes the signal pending again on this thread. */
bool tnr_signal_repeat(const siginfo_t *info);

/* The same, and blocked, also after the handler returns. */
bool tnr_signal_hold(const siginfo_t *info, ucontext_t *context);

/* Unblocks signal n for each bit n - 1. */
void tnr_signals_unblock(uint64_t signals);

static inline uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

static inline bool is_on_signal_stack(const ucontext_t *context, const void *address)
{
    return (uintptr_t)address - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size;
}

/* Whether the handler is on the signal stack, and the code that it interrupted is not. */
static inline bool can_divert(const ucontext_t *context)
{
    return is_on_signal_stack(context, context) &&
           !is_on_signal_stack(context, tnr_context_stack_pointer(context));
}

/* Resuming a context installs its signal stack, which on another thread would be the wrong one. The
 * kernel passes over one that is not valid. */
static inline void detach_from_signal_stack(ucontext_t *context)
{
    context->uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
}

/* Whether the running instruction caused it. */
bool tnr_signal_is_fault(const siginfo_t *info);

/* All signals but faults: the kernel kills a process that faults with those blocked. */
void tnr_signals_asynchronous(sigset_t *set);

/* Blocks those, and restores the mask. Restoring runs the handler of any signal already sent. */
void tnr_signals_block(sigset_t *saved);
void tnr_signals_restore(const sigset_t *saved);

typedef struct {
    memory_range range; /* the stack in use, whether ours or the thread's own */
    void *mapping;      /* null if it is the thread's own */
    stack_t replaced;
} signal_stack;

/* Makes room for one, which another thread may then install. */
bool tnr_signal_stack_create(signal_stack *stack);

/* Gives the calling thread this stack, unless it has one as large. */
void tnr_signal_stack_install(signal_stack *stack);
void tnr_signal_stack_uninstall(signal_stack *stack);
void tnr_signal_stack_destroy(signal_stack *stack);
