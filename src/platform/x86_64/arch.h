#pragma once

#include <stdint.h>

#define CPU_BREAKPOINT_SIZE 1
#define CPU_REGISTERS 16
#define CPU_FRAME_POINTER 6
#define CPU_RED_ZONE 128
#define CPU_MAX_RESERVATION ((size_t)1 << 44)

#define CPU_THREAD_LOCAL(variable)                                                  \
    __extension__({                                                                 \
        __typeof__(variable) value_;                                                \
        __asm__ volatile("mov " #variable "@gottpoff(%%rip), %0; mov %%fs:(%0), %0" \
                         : "=r"(value_)                                             \
                         :                                                          \
                         : "memory");                                               \
        value_;                                                                     \
    })

static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}

enum {
    FLOAT_FLAGS = 0x3f /* of past exceptions, in MXCSR and in the x87 status word */
};

typedef struct {
    uint32_t sse;
    uint16_t x87;
} cpu_float_state;

/* Rounds to nearest, and traps on nothing. */
#define CPU_DEFAULT_FLOAT_STATE ((cpu_float_state){0x1f80, 0x37f})

static inline cpu_float_state cpu_get_float_state(void)
{
    cpu_float_state state;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(state.sse), "=m"(state.x87) : : "memory");
    return state;
}

static inline void cpu_set_float_state(cpu_float_state state)
{
    /* An x87 flag that the new modes unmask would trap at the next instruction. */
    if (state.x87 != cpu_get_float_state().x87)
        __asm__ volatile("fnclex; fldcw %0" : : "m"(state.x87) : "memory");
    __asm__ volatile("ldmxcsr %0" : : "m"(state.sse) : "memory");
}

/* The same, but for the flags, which stay as they are. */
static inline void cpu_set_float_controls(cpu_float_state state)
{
    state.sse = (state.sse & ~(uint32_t)FLOAT_FLAGS) | (cpu_get_float_state().sse & FLOAT_FLAGS);
    cpu_set_float_state(state);
}
