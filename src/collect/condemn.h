/* Choosing what a collection does with each span. Allocators must have been settled. */
#pragma once

#include "heap/kinds.h"
#include "heap/space.h"

static inline bool can_move(const span *s)
{
    return s->kind->moves && s->block_count == 1 && s->cell_count > 1;
}

enum movement {
    MOVE_YOUNG = 1,  /* out of the spans in use */
    MOVE_SPARSE = 2, /* out of sparse spans, if the collection is full and there are enough */
    MOVE_ALL = 4
};

typedef struct {
    bool full;
    unsigned moves; /* of enum movement */
    size_t copy_limit;
    bool untraced; /* everything young becomes old as it is, dead or alive */
    size_t
        scan_limit; /* if not zero, it is untraced when large arrays and cards come to more bytes */
} collection_plan;

/* Gives a treatment to the spans in use, or to all, and pins what ambiguous cells refer to. Returns
 * the bytes that it expects the sparse spans to free. */
size_t tnr_condemn(const collection_plan *plan);

/* The bytes that evacuating the sparse spans would free. */
size_t tnr_sparse_bytes(void);
