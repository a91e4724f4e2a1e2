/* The free blocks. Callers hold the heap lock, or are alone in a stopped world. */
#pragma once

#include "heap/space.h"

#define NO_BLOCK SIZE_MAX

tnr_status tnr_pool_open(size_t max_heap);
void tnr_pool_close(void);

/* The first of `count` blocks in a row, or NO_BLOCK. `zeroed` says whether all hold zeros. */
size_t tnr_pool_take(size_t count, bool for_copies, bool *zeroed);
void tnr_pool_give(size_t first, size_t count);

/* The blocks that have been taken, and the most that may be. */
size_t tnr_pool_taken(void);
size_t tnr_pool_limit(void);
const char *tnr_pool_limit_name(void);

/* Gives free blocks back to the kernel, now and as others are taken, so that those taken and those
 * still resident come to at most `blocks`. */
void tnr_pool_trim(size_t blocks);
