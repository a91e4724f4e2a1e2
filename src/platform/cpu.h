/* What differs between processors. Each has a folder with an arch.h, which defines:
 *   CPU_RED_ZONE         bytes below the stack pointer that a function may use
 *   CPU_MAX_RESERVATION  the most address space that the heap takes
 *   cpu_relax()          a pause in a spin loop
 * and a context.c for the functions below. */
#pragma once

#include <stddef.h>
#include <ucontext.h>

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
