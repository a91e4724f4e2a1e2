/* Walking a stopped stack frame by frame, with the maps of a source. */
#pragma once

#include <tenure/frames.h>

#include "heap/slots.h"
#include "thread/record.h"

/* Null if there is none. Changed under the world lock. */
extern _Atomic(const tnr_frame_source *) tnr_frames;

typedef struct {
    uint64_t exact, conservative; /* frames; the second counts the mixed too */
    uint64_t unreadable;          /* stacks whose rest was conservative */
} frame_counts;

/* Is given the words of a stack that may be references. */
typedef struct stack_reader {
    void (*read_word)(struct stack_reader *reader, uintptr_t value);
    /* Null to have every frame read conservatively. Only one thread may be walking, in a stop. */
    void (*read_slot)(struct stack_reader *reader, word *slot, tnr_slot_type type);
    frame_counts counts;
} stack_reader;

typedef struct {
    stack_reader *reader;
    const thread *thread;
} stack_scan;

/* Reads each word of a range. */
void tnr_scan_range(const stack_scan *scan, memory_range range);

/* Reads a stack from a frame up to `high`. */
void tnr_walk(const stack_scan *scan, cpu_frame *frame, char *high);

/* Reads nothing, but returns the context that the outermost handler on a signal stack interrupted,
 * or null. */
ucontext_t *tnr_walk_out_of(cpu_frame *frame, char *high);

/* Before the first walk of a stop. */
void tnr_begin_walks(void);

void tnr_walks_close(void);
