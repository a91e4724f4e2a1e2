/* The signal frame of Linux on x86-64. */
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include <tenure/traps.h>

#include "platform/cpu.h"
#include "platform/numbers.h"
#include "platform/sanitizer.h"

/* Where the FXSAVE area leaves room for the kernel to describe the XSAVE area that extends it. */
enum {
    SOFTWARE_BYTES_OFFSET = 464,
    XSAVE_ALIGNMENT = 64,
    TRAP_FLAG = 0x100,
    DIRECTION_FLAG = 0x400
};

UNSANITIZED char *tnr_context_stack_pointer(const ucontext_t *context)
{
    return (char *)context->uc_mcontext.gregs[REG_RSP];
}

void tnr_context_registers(ucontext_t *context, memory_range ranges[CONTEXT_RANGES])
{
    greg_t *general = context->uc_mcontext.gregs;
    ranges[0] = (memory_range){(char *)general, (char *)&general[REG_RIP + 1]};

    char *vector = (char *)context->uc_mcontext.fpregs;
    struct _fpx_sw_bytes extension;
    memcpy(&extension, vector + SOFTWARE_BYTES_OFFSET, sizeof extension);
    size_t size = extension.magic1 == FP_XSTATE_MAGIC1 ? extension.xstate_size
                                                       : sizeof *context->uc_mcontext.fpregs;
    ranges[1] = (memory_range){vector, vector + size};
}

UNSANITIZED char *tnr_context_instruction(const ucontext_t *context)
{
    return (char *)context->uc_mcontext.gregs[REG_RIP];
}

/* As the kernel lays it out, so that returning into its restorer resumes the copy, and so that
 * debuggers see a signal frame. */
typedef struct {
    void *restorer;
    ucontext_t context;
    siginfo_t info;
} signal_frame;

/* With the word that marks its end. */
static size_t vector_state_size(ucontext_t *context)
{
    memory_range ranges[CONTEXT_RANGES];
    tnr_context_registers(context, ranges);
    return round_up((size_t)(ranges[1].high - ranges[1].low) + FP_XSTATE_MAGIC2_SIZE, WORD_SIZE);
}

size_t tnr_context_diversion_size(ucontext_t *context)
{
    return CPU_RED_ZONE + vector_state_size(context) + sizeof(signal_frame) + 2 * XSAVE_ALIGNMENT;
}

/* The sanitizer may still think of the dead stack as some function's red zone. Null clears. */
static UNSANITIZED void copy_to_stack(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size / WORD_SIZE; i++)
        ((volatile word *)to)[i] = from ? ((const word *)from)[i] : 0;
}

UNSANITIZED ucontext_t *tnr_context_divert(const siginfo_t *info, ucontext_t *context,
                                           signal_function *function)
{
    greg_t *general = context->uc_mcontext.gregs;
    struct _libc_fpstate *vector = context->uc_mcontext.fpregs;
    size_t vector_size = vector_state_size(context);
    uintptr_t top = (uintptr_t)general[REG_RSP] - CPU_RED_ZONE;
    void *vector_copy = (void *)((top - vector_size) & -(uintptr_t)XSAVE_ALIGNMENT);
    /* A function starts with its return address 8 bytes below a multiple of 16. */
    signal_frame *frame =
        (signal_frame *)((((uintptr_t)vector_copy - sizeof *frame) & -(uintptr_t)16) - 8);

    copy_to_stack(vector_copy, vector, vector_size);
    copy_to_stack(frame, NULL, sizeof *frame);
    /* The kernel's context ends after 64 bits of mask. */
    copy_to_stack(frame, (void **)context - 1,
                  offsetof(signal_frame, context.uc_sigmask) + sizeof(uint64_t));
    copy_to_stack(&frame->info, info, sizeof *info);
    frame->context.uc_mcontext.fpregs = vector_copy;

    general[REG_RIP] = (greg_t)function;
    general[REG_RSP] = (greg_t)frame;
    general[REG_RDI] = info->si_signo;
    general[REG_RSI] = (greg_t)&frame->info;
    general[REG_RDX] = (greg_t)&frame->context;
    general[REG_EFL] &= ~(greg_t)(TRAP_FLAG | DIRECTION_FLAG);
    /* A function expects an empty x87 stack, and no exception waiting on it. */
    vector->ftw = 0;
    vector->swd = 0;
    /* A stale flag would make the kernel misname the next floating-point trap. */
    vector->mxcsr &= ~(uint32_t)FLOAT_FLAGS;
    return &frame->context;
}

bool tnr_context_single_step(ucontext_t *context, bool step)
{
    greg_t *general = context->uc_mcontext.gregs;
    greg_t call = general[REG_RAX];
    step = step && sigismember(&context->uc_sigmask, SIGTRAP) != 1;
    if (step && (call == SYS_rt_sigprocmask || call == SYS_clone || call == SYS_clone3 ||
                 call == SYS_vfork)) {
        const uint8_t *next = (const uint8_t *)general[REG_RIP];
        step = next[0] != 0x0f || next[1] != 0x05; /* syscall */
    }
    general[REG_EFL] = step ? general[REG_EFL] | TRAP_FLAG : general[REG_EFL] & ~(greg_t)TRAP_FLAG;
    return step;
}

void tnr_frame_of_context(cpu_frame *frame, ucontext_t *context)
{
    *frame = (cpu_frame){(uintptr_t)tnr_context_instruction(context),
                         tnr_context_stack_pointer(context), .context = context};
    for (int number = 0; number < CPU_REGISTERS; number++)
        frame->registers[number] = tnr_register((tnr_registers *)context, number);
}

UNSANITIZED void tnr_frame_of_caller(cpu_frame *frame, char *frame_pointer)
{
    word *link = (word *)frame_pointer;
    *frame = (cpu_frame){link[1], (char *)(link + 2), .registers[CPU_FRAME_POINTER] = link};
}

ucontext_t *tnr_frame_context(const cpu_frame *frame)
{
    return (ucontext_t *)frame->stack_pointer;
}
