/* libgc's kinds of object. Each is one of Tenure's, and they are numbered in the same order. */
#pragma once

#include "collect/tracer.h"
#include "interface.h"

/* The numbers are libgc's. */
enum {
    POINTER_FREE,
    NORMAL,
    UNCOLLECTABLE,
    POINTER_FREE_UNCOLLECTABLE,
    PLAIN_KINDS,
    MAX_KINDS = 256
};

/* After the runtime's own. It is checked as they are defined. */
#define FIRST_KIND ((tnr_kind)TNR_WORDS + 5)

static inline int kind_in(const span *s)
{
    return (int)(s->kind_number - FIRST_KIND);
}

static inline bool is_uncollectable(int number)
{
    return number == UNCOLLECTABLE || number == POINTER_FREE_UNCOLLECTABLE;
}

/* Where any interior pointer counts, so does one just past the end. The variable is 0 or 1. */
static inline size_t past_end(int number)
{
    return is_uncollectable(number) ? 0 : (unsigned)GC_all_interior_pointers & 1;
}

/* For a size that is at most PTRDIFF_MAX. */
static inline size_t padded(size_t size, int number)
{
    return round_up(max_size(size + past_end(number), 1), GC_GRANULE_BYTES);
}

/* With the lock. The first defines the plain kinds. */
void layer_kinds_open(void);
int layer_add_kind(const char *name, tnr_trace_function *trace, void *data, bool is_pure);

bool layer_kind_exists(int number);

/* Visits the possible pointers that one of libgc's descriptors names, in at most `size` bytes. */
void layer_visit_described(tnr_visitor *visitor, char *start, size_t size, GC_word descriptor);

static inline void layer_visit(tnr_visitor *visitor, const void *possible_pointer)
{
    word slot = (uintptr_t)possible_pointer;
    visitor->visit(visitor, &slot, TNR_AMBIGUOUS);
}

/* Sets a mark procedure with a number of the client's choosing. */
void layer_set_procedure(int number, GC_mark_proc procedure);

/* Traces until no work is left, with the mark procedures that only this thread may call. */
void layer_finish_trace(tracer *first);
