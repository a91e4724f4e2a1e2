/* The client's view of registers and floating-point modes on x86-64. */
#include <tenure/traps.h>

#include "platform/cpu.h"
#include "platform/numbers.h"

enum {
    DWARF_XMM0 = 17,
    XMM_COUNT = 16,
    SSE_MASK_SHIFT = 7,
    SSE_ROUNDING_SHIFT = 13,
    X87_ROUNDING_SHIFT = 10,
    ROUNDING_MASK = 3, /* the hardware numbers the modes as tnr_rounding does */
    X87_PENDING = 0x8080
};

void *tnr_register(tnr_registers *registers, int name)
{
    static const int by_number[DWARF_XMM0] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    static const int arguments[] = {5, 4, 1, 2, 8, 9};
    static const int roles[] = {[-TNR_REGISTER_PC] = 16,
                                [-TNR_REGISTER_SP] = 7,
                                [-TNR_REGISTER_FP] = 6,
                                [-TNR_REGISTER_RESULT] = 0,
                                [-TNR_REGISTER_FLOAT_RESULT] = DWARF_XMM0};
    if (name < 0 && name > -(int)COUNT_OF(roles))
        name = roles[-name];
    else if (name <= TNR_REGISTER_FIRST_ARGUMENT &&
             name > TNR_REGISTER_FIRST_ARGUMENT - (int)COUNT_OF(arguments))
        name = arguments[TNR_REGISTER_FIRST_ARGUMENT - name];
    if (!registers || name < 0 || name >= DWARF_XMM0 + XMM_COUNT)
        return NULL;
    mcontext_t *machine = &((ucontext_t *)registers)->uc_mcontext;
    if (name < DWARF_XMM0)
        return &machine->gregs[by_number[name]];
    return &machine->fpregs->_xmm[name - DWARF_XMM0];
}

/* The hardware has a bit for denormal operands after the first. */
static unsigned hardware_bits(unsigned exceptions)
{
    return ((exceptions & 1) | (exceptions & ~1U) << 1) & FLOAT_FLAGS;
}

tnr_float_modes tnr_get_float_modes(void)
{
    uint32_t sse = cpu_get_float_state().sse;
    unsigned unmasked = ~sse >> SSE_MASK_SHIFT & FLOAT_FLAGS;
    return (tnr_float_modes){(unmasked & 1) | (unmasked >> 1 & ~1U),
                             (tnr_rounding)(sse >> SSE_ROUNDING_SHIFT & ROUNDING_MASK)};
}

static cpu_float_state with_modes(cpu_float_state state, tnr_float_modes modes)
{
    unsigned masks = FLOAT_FLAGS & ~hardware_bits(modes.traps);
    unsigned rounding = modes.rounding & ROUNDING_MASK;
    state.sse &= ~(uint32_t)(FLOAT_FLAGS | FLOAT_FLAGS << SSE_MASK_SHIFT |
                             ROUNDING_MASK << SSE_ROUNDING_SHIFT);
    state.sse |= masks << SSE_MASK_SHIFT | rounding << SSE_ROUNDING_SHIFT;
    state.x87 &= (uint16_t) ~(FLOAT_FLAGS | ROUNDING_MASK << X87_ROUNDING_SHIFT);
    state.x87 |= (uint16_t)(masks | rounding << X87_ROUNDING_SHIFT);
    return state;
}

void tnr_set_float_modes(tnr_float_modes modes)
{
    cpu_set_float_state(with_modes(cpu_get_float_state(), modes));
}

void tnr_set_resumed_float_modes(tnr_registers *registers, tnr_float_modes modes)
{
    struct _libc_fpstate *saved = ((ucontext_t *)registers)->uc_mcontext.fpregs;
    cpu_float_state state = with_modes((cpu_float_state){saved->mxcsr, saved->cwd}, modes);
    saved->mxcsr = state.sse;
    saved->cwd = state.x87;
    saved->swd &= (uint16_t) ~(FLOAT_FLAGS | X87_PENDING);
}
