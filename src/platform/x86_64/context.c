/* The signal frame of Linux on x86-64. */
#include <signal.h>
#include <string.h>

#include "platform/cpu.h"

/* Where the FXSAVE area leaves room for the kernel to describe the XSAVE area that extends it. */
enum {
    SOFTWARE_BYTES_OFFSET = 464
};

char *tnr_context_stack_pointer(const ucontext_t *context)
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
