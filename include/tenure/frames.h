/* How the collector is told the layout of stack frames. libtenure-stackmap is such a source, for C.
 * Registers have their DWARF numbers. */
#ifndef TENURE_FRAMES_H
#define TENURE_FRAMES_H

#include <tenure/kind.h>
#include <tenure/record.h>

TNR_BEGIN_DECLARATIONS

typedef enum {
    TNR_FRAME_UNREADABLE, /* its size is not known, so the rest of the stack is conservative */
    TNR_FRAME_OUTERMOST,
    TNR_FRAME_SIGNAL, /* the kernel's, which has the registers of what was interrupted */
    TNR_FRAME_CONSERVATIVE,
    TNR_FRAME_COPIES_REGISTERS, /* as setjmp does, so its callers' registers are conservative too */
    TNR_FRAME_MIXED, /* its registers and listed slots are exact, and its other memory is not */
    TNR_FRAME_EXACT
} tnr_frame_form;

/* Where a frame has saved a register of its caller's, relative to the caller's stack pointer. */
typedef struct {
    uint16_t number;
    int16_t offset;
} tnr_saved_register;

/* A reference: in a register that the frame has saved, or in memory at an offset from the stack
 * pointer or the frame pointer. */
typedef struct {
    uint8_t type; /* TNR_POINTER or TNR_VALUE */
    uint8_t number;
    bool is_in_memory;
    int32_t offset;
} tnr_frame_slot;

/* A frame, at one instruction. */
typedef struct {
    uint8_t form;
    bool is_from_frame_pointer;
    bool lasts; /* its code is never unloaded */
    uint8_t saved_count, slot_count;
    uint16_t linkage_size; /* bytes at its top that are all return address and saved registers */
    uint32_t size; /* from its stack pointer, or frame pointer, to its caller's stack pointer */
    uint32_t argument_size; /* bytes at its bottom that may be the callee's arguments */
    const tnr_saved_register *saved;
    const tnr_frame_slot *slots;
} tnr_frame_map;

/* The first three run with the world stopped, under the rules of tnr_trace_function. */
typedef struct {
    /* The map at an instruction, or at the call before a return address. It must stay valid until
     * the world runs again, or for good if it lasts. Null if it is not known yet. `stop` numbers
     * the stop. */
    const tnr_frame_map *(*find)(uintptr_t address, bool is_return, uint64_t stop);
    /* After a null, is given each word of the rest of that stack, in case it is a return address.
     */
    void (*notice)(uintptr_t word);
    bool (*has_questions)(void);
    /* Works out what was not known. It runs on a thread that has collected, while the others run.
     */
    void (*learn)(void);
} tnr_frame_source;

/* The source must last until shutdown, or until it is replaced. Null removes it. Blocks. */
TNR_API tnr_status tnr_set_frame_source(tnr_thread *self, const tnr_frame_source *source);

TNR_END_DECLARATIONS

#endif
