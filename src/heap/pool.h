/* The free blocks. Callers hold the heap lock, or are alone in a stopped world. */
#pragma once

#include "heap/space.h"
#include "platform/futex.h"

#define NO_BLOCK SIZE_MAX

/* `name` says in messages what set the limit. */
tnr_status tnr_pool_open(size_t limit, const char *name);
void tnr_pool_close(void);

/* The last of the limit is kept back, or a full heap could be neither compacted, which may take
 * half of that, nor handled. */
typedef enum {
    WITHOUT_RESERVE,
    WITH_HALF_RESERVE,
    WITH_RESERVE
} pool_access;

/* The first of `count` blocks in a row, or NO_BLOCK. `zeroed` says whether all hold zeros. */
size_t tnr_pool_take(size_t count, pool_access access, bool *zeroed);
void tnr_pool_give(size_t first, size_t count);

size_t tnr_pool_available(pool_access access);

/* The blocks that have been taken, and the most that may be. */
size_t tnr_pool_taken(void);
size_t tnr_pool_limit(void);
const char *tnr_pool_limit_name(void);
void tnr_pool_set_limit(size_t bytes, const char *name);

/* The free blocks that hold memory, and all blocks that ever have. */
size_t tnr_pool_resident(void);
size_t tnr_pool_used(void);

/* Free blocks are surplus while those taken and those still resident come to more than this. As
 * many are given back to the kernel as new ones are touched. */
void tnr_pool_set_goal(size_t blocks);
bool tnr_pool_has_surplus(void);

/* Gives back one row of surplus blocks, taking the lock for only a moment before and after. False
 * if there was none. */
bool tnr_pool_release_some(futex_lock *lock);

/* The first touch of a block takes as long as filling it. While the heap grows, another thread may
 * borrow a row of them, touch it without any lock, and give it back. The test needs no lock, and is
 * only a hint. */
bool tnr_pool_runs_low(void);
size_t tnr_pool_lend_untouched(size_t *first);
void tnr_pool_add_resident(size_t first, size_t count);
