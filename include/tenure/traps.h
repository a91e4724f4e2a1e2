/* Faults of the hardware, as conditions. */
#ifndef TENURE_TRAPS_H
#define TENURE_TRAPS_H

#include <tenure/unwind.h>

TNR_BEGIN_DECLARATIONS

enum {
    TNR_TRAP_MEMORY = 1,       /* TNR_NULL_ACCESS and TNR_WILD_ACCESS */
    TNR_TRAP_STACK = 2,        /* TNR_STACK_OVERFLOW */
    TNR_TRAP_ARITHMETIC = 4,   /* TNR_INTEGER_DIVISION and TNR_FLOAT_EXCEPTION */
    TNR_TRAP_INSTRUCTIONS = 8, /* TNR_ILLEGAL_INSTRUCTION and TNR_BREAKPOINT */
    TNR_TRAP_ALL = 15
};

/* From now until shutdown, raises these traps as conditions in all attached threads. Declare the
 * program's code interruptible first. A trap that no handler takes goes to the signal handler that
 * was there before, and so does one in the runtime or in a pseudo-atomic section. Blocks. */
TNR_API tnr_status tnr_enable_traps(tnr_thread *self, unsigned traps);

/* A register is named by its DWARF number, or by its role. */
enum {
    TNR_REGISTER_PC = -1, /* the instruction that faulted, or the one after a breakpoint */
    TNR_REGISTER_SP = -2,
    TNR_REGISTER_FP = -3,
    TNR_REGISTER_RESULT = -4,         /* of a function that returns an integer or a pointer */
    TNR_REGISTER_FLOAT_RESULT = -5,   /* of one that returns a double */
    TNR_REGISTER_FIRST_ARGUMENT = -16 /* integer argument n is this minus n */
};

/* Where a register's bits are, to read or to change before resuming; null if there is no such
 * register. For a vector register these are its lowest 64 bits. */
TNR_API void *tnr_register(tnr_registers *registers, int name);

enum {
    TNR_FLOAT_INVALID = 1,
    TNR_FLOAT_DIVISION_BY_ZERO = 2,
    TNR_FLOAT_OVERFLOW = 4,
    TNR_FLOAT_UNDERFLOW = 8,
    TNR_FLOAT_INEXACT = 16
};

typedef enum {
    TNR_ROUND_NEAREST,
    TNR_ROUND_DOWN,
    TNR_ROUND_UP,
    TNR_ROUND_TOWARD_ZERO
} tnr_rounding;

typedef struct {
    unsigned traps; /* the exceptions that trap */
    tnr_rounding rounding;
} tnr_float_modes;

/* The calling thread's modes. Handlers and interrupts run with them, and what those change is
 * undone. A new thread inherits them. Setting them clears the flags of past exceptions. */
TNR_API tnr_float_modes tnr_get_float_modes(void);
TNR_API void tnr_set_float_modes(tnr_float_modes modes);

/* Sets the modes that the trapped code resumes with. With the trap off, the instruction gives its
 * usual infinity or NaN. */
TNR_API void tnr_set_resumed_float_modes(tnr_registers *registers, tnr_float_modes modes);

TNR_END_DECLARATIONS

#endif
