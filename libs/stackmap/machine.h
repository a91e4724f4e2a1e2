/* What the analysis needs to know of a processor. Registers have their DWARF numbers. */
#pragma once

#include "image.h"

#if defined(__x86_64__)
enum {
    MACHINE = EM_X86_64,
    REGISTERS = 16,
    FRAME_POINTER = 6,
    STACK_POINTER = 7,
    RETURN_ADDRESS = 16,
    RESULT_REGISTER = 0,
    ARGUMENT_REGISTERS = 0x336,
    CALLEE_SAVED = 0xf048,
    MOST_SAVED = 6
};
#endif

enum {
    WORD = sizeof(uintptr_t),
    NO_REGISTER = -1
};

typedef enum {
    NOWHERE, /* or somewhere that is not followed */
    IN_REGISTER,
    IN_MEMORY
} place_type;

typedef struct {
    place_type type;
    int number; /* the register, or the base of the address */
    int64_t offset;
    size_t size;
    bool is_indexed;
} place;

typedef enum {
    GOES_ON,
    CALLS,
    JUMPS,
    BRANCHES,
    RETURNS,
    STOPS
} flow;

typedef struct {
    uintptr_t next;
    flow flow;
    uintptr_t target; /* zero unless it is direct */
    uintptr_t data;   /* an address that it names relative to itself, or zero */
    bool is_padding;

    /* Places are as they were before it. `to` is nowhere unless it copies a whole word. */
    place from, to;
    place accessed; /* memory that it reads or writes */
    bool stores;
    uint32_t read,
        written; /* registers whose values it uses, other than to access memory; and sets */
    int64_t stack_change; /* which is then not among those */
} instruction;

/* False if there is no instruction there. */
bool tnr_decode(const image *file, uintptr_t address, instruction *decoded);

/* From an operand of an asm. */
place tnr_parse_place(const char *text);

const char *tnr_register_name(int number);
