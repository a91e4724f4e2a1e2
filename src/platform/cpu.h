/* What differs between processors. Each has a folder with an arch.h, which defines:
 *   CPU_RED_ZONE         bytes below the stack pointer that a function may use
 *   CPU_REGISTERS, CPU_FRAME_POINTER   how many general registers DWARF numbers, and which is that
 *   CPU_MAX_RESERVATION  the most address space that the heap takes
 *   CPU_BREAKPOINT_SIZE  how far the program counter has passed a breakpoint when it traps
 *   cpu_float_state, cpu_get_float_state(), cpu_set_float_state(), cpu_set_float_controls()
 *   CPU_THREAD_LOCAL     reads a thread-local pointer afresh, in one step
 *   cpu_relax()          a pause in a spin loop
 * and sources for the functions below, and for the registers and modes of <tenure/traps.h>. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

#include "platform/numbers.h"

#if defined(__x86_64__)
#include "platform/x86_64/arch.h"
#else
#error "Tenure runs on x86-64 only"
#endif

typedef struct {
    char *low, *high;
} memory_range;

enum {
    CONTEXT_RANGES = 2
};

char *tnr_context_stack_pointer(const ucontext_t *context);

/* Where a signal's context keeps the general registers, and the vector registers. */
void tnr_context_registers(ucontext_t *context, memory_range ranges[CONTEXT_RANGES]);

char *tnr_context_instruction(const ucontext_t *context);

typedef void signal_function(int signal, siginfo_t *info, void *context);

/* Called from a handler on the signal stack. When that returns, the thread calls `function` on its
 * own stack, as if it were a handler there, with copies of the siginfo and context. When that
 * returns too, the thread resumes from the copy. Returns the copy. */
ucontext_t *tnr_context_divert(const siginfo_t *info, ucontext_t *context,
                               signal_function *function);

/* The bytes of stack that this takes. */
size_t tnr_context_diversion_size(ucontext_t *context);

/* Has the context trap after its next instruction, or not. Returns whether it will: not if the
 * processor cannot, or if that instruction might block the trap or pass it to another thread. */
bool tnr_context_single_step(ucontext_t *context, bool step);

/* Leaves the running stack, with its pointer in `from`, for one that was left or prepared. There it
 * returns `message`. */
void *tnr_cpu_switch(char **from, char *to, void *message);

typedef struct {
    char *to;
    void *message;
} last_switch;

/* Returns the pointer of a stack whose first switch calls a function, with the present
 * floating-point modes. The function returns its last switch. */
typedef last_switch stack_function(void *argument, void *message);
char *tnr_cpu_prepare(char *top, stack_function *function, void *argument);

/* Where a walk of a stack has come to. */
typedef struct {
    uintptr_t instruction; /* a return address, unless there is a context */
    char *stack_pointer;
    ucontext_t *context;
    word *registers[CPU_REGISTERS]; /* where each is kept; null if that is not known */
} cpu_frame;

/* The frame that a signal interrupted; the one that left a stack; and the caller of a function with
 * this frame pointer. */
void tnr_frame_of_context(cpu_frame *frame, ucontext_t *context);
void tnr_frame_of_switch(cpu_frame *frame, char *left_at);
void tnr_frame_of_caller(cpu_frame *frame, char *frame_pointer);

/* For the frame that a signal's handler returns to. */
ucontext_t *tnr_frame_context(const cpu_frame *frame);
