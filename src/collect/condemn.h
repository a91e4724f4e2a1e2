/* Choosing what a collection does with each span. Allocators must have been settled. */
#pragma once

#include "heap/space.h"

typedef enum {
    MOVE_NOTHING,
    MOVE_WHERE_IT_PAYS, /* a minor collection's survivors; a full one's sparse spans */
    MOVE_ALL
} movement;

/* Gives a treatment to the spans in use, or to all, and pins what ambiguous cells refer to. */
void tnr_condemn(bool full, movement moves);

/* The bytes that evacuating the sparse spans would free. */
size_t tnr_sparse_bytes(void);
