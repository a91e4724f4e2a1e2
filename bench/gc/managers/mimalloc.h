/* Explicit allocation and freeing with mimalloc. */
#pragma once

#include <mimalloc.h>

#define MANUAL true
#define allocate_struct mi_malloc
#define allocate_references mi_zalloc
#define allocate_raw mi_malloc

#include "pthreads.h"
#include "untyped.h"

static inline void release(mutator *m, void *memory)
{
    (void)m;
    mi_free(memory);
}

static inline mutator *manager_start(void)
{
    return NULL;
}

static inline void manager_report(void)
{
    printf("version %d\n", mi_version());
}
