/* The table of kinds. A kind never changes once it is published, but for its bins. */
#pragma once

#include <tenure/alloc.h>

#include "heap/layout.h"
#include "platform/futex.h"

/* Spans of one kind and size class that have free cells and no owner. */
typedef struct {
    struct span *for_threads;
    struct span *for_copies; /* those that tracers began to fill, which keeps survivors together */
    struct span *dense;      /* not mostly free, of a kind that does not move */
    size_t half_empty;       /* spans, when the collector last counted */
    uint64_t number;
} bin;

typedef struct kind {
    /* One layout, or those that the header chooses from. */
    layout *layouts;
    size_t layout_count;
    size_t header_word;
    unsigned header_shift;
    uintptr_t header_mask; /* zero if there is no header */

    tnr_trace_function *trace;
    void *trace_data;

    tnr_kind number;
    size_t size, alignment;
    bool fixed_size, indexable, moves, has_slots, has_ambiguous_slots;
    bool always_dirty; /* its references change without the barrier */
    bool is_ephemeron;
    char name[64];
    bin bins[TNR_RUNS_PER_KIND];
} kind;

/* Defines the built-in kinds. */
tnr_status tnr_kinds_open(bool never_move);
void tnr_kinds_close(void);

/* tnr_kind_define, for a caller that no interrupt will split. */
tnr_kind tnr_kind_add(const tnr_kind_spec *spec);

/* For definers only. A thread may be stopped holding it. */
extern futex_lock tnr_kinds_lock;

/* One more than the highest kind. */
uint32_t tnr_kind_count(void);

/* Null if there is none. */
kind *tnr_kind_find(tnr_kind number);

static inline size_t layout_number(const kind *k, const char *cell)
{
    return ((const word *)cell)[k->header_word] >> k->header_shift & k->header_mask;
}

/* Null if the header names no layout. */
static inline const layout *layout_of(const kind *k, const char *cell)
{
    size_t number = k->header_mask ? layout_number(k, cell) : 0;
    return number < k->layout_count ? &k->layouts[number] : NULL;
}

uintptr_t tnr_kind_plan(const kind *k, size_t cell_size);
