/* How large the heap may grow before its old objects are collected. It changes under the world
 * lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t live;        /* at the last full collection */
    size_t limit;       /* for old bytes */
    size_t block_limit; /* for the blocks that hold them */
    size_t first_room;  /* under the limit, when that was set */
    size_t overshoot;   /* blocks past theirs, when the last concurrent mark ended */
} heap_size;

extern heap_size tnr_size;

void tnr_sizing_open(size_t min_heap);

/* After a full collection. `was_short_of_blocks`: it was due to blocks, and not to bytes. */
void tnr_resize_heap(size_t live, bool was_short_of_blocks);

/* The limit is at least this from now on. */
void tnr_raise_heap_size(size_t bytes);

/* The bytes of stacks and registered ranges, which every collection reads. */
void tnr_set_root_bytes(size_t bytes);

/* The least allocation that pays for reading them. */
size_t tnr_least_nursery(void);

/* Bytes left under the limit, and in empty blocks under the other. */
size_t tnr_room(void);
size_t tnr_empty_room(void);

/* Memory outside the heap that objects own. Any thread may call these. */
void tnr_count_foreign(ptrdiff_t bytes);
size_t tnr_foreign_bytes(void);
