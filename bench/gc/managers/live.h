/* Finds the peak live data of one job, as the most bytes requested and not yet released. It is the
 * yardstick for the others' memory, and is never timed. */
#pragma once

#include <stdlib.h>

typedef struct {
    size_t bytes, peak_bytes;
} usage;

/* Weak, so that the workload and main.c share one definition. */
__attribute__((weak)) _Thread_local usage thread_usage;

typedef struct {
    _Alignas(max_align_t) size_t bytes;
} size_prefix;

static inline void *allocate_counted(size_t bytes)
{
    size_prefix *prefix = calloc(1, sizeof *prefix + bytes);
    if (!prefix)
        return NULL;
    prefix->bytes = bytes;
    thread_usage.bytes += bytes;
    if (thread_usage.bytes > thread_usage.peak_bytes)
        thread_usage.peak_bytes = thread_usage.bytes;
    return prefix + 1;
}

#define MANUAL true
#define allocate_struct allocate_counted
#define allocate_references allocate_counted
#define allocate_raw allocate_counted

#include "pthreads.h"
#include "untyped.h"

static inline void release(mutator *m, void *memory)
{
    (void)m;
    size_prefix *prefix = (size_prefix *)memory - 1;
    thread_usage.bytes -= prefix->bytes;
    free(prefix);
}

static inline mutator *manager_start(void)
{
    return NULL;
}

/* A workload that leaks would flatter the bound, and would spare mimalloc some of its work. */
static inline void manager_report(void)
{
    if (thread_usage.bytes != 0) {
        fprintf(stderr, "the workload never released %zu bytes\n", thread_usage.bytes);
        exit(1);
    }
    printf("peak_live_mb %.3f\n", (double)thread_usage.peak_bytes / (1 << 20));
}
