/* libgc, on default settings. */
#pragma once

#include <time.h>

/* gc.h redirects pthread_create so that it knows every thread, and so must precede pthreads.h. */
#define GC_THREADS
#include <gc/gc.h>

#define MANUAL false
#define allocate_struct GC_MALLOC
#define allocate_references GC_MALLOC
#define allocate_raw GC_MALLOC_ATOMIC

#include "pthreads.h"
#include "untyped.h"

static inline void release(mutator *m, void *unused)
{
    (void)m, (void)unused;
}

static inline double *max_pause_ms(void)
{
    static double longest;
    return &longest;
}

/* libgc holds its lock around this call, so the statics need no other. */
static inline void time_collection(GC_EventType event)
{
    static double start_ms;
    if (event != GC_EVENT_START && event != GC_EVENT_END)
        return;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double now_ms = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    if (event == GC_EVENT_START)
        start_ms = now_ms;
    else if (now_ms - start_ms > *max_pause_ms())
        *max_pause_ms() = now_ms - start_ms;
}

static inline mutator *manager_start(void)
{
    GC_INIT();
    /* Left alone, libgc marks in parallel only once the program has made a second thread. */
    GC_start_mark_threads();
    GC_set_on_collection_event(time_collection);
    return NULL;
}

static inline void manager_report(void)
{
    unsigned version = GC_get_version();
    printf("max_pause_ms %.3f\n", *max_pause_ms());
    printf("version %u.%u.%u\n", version >> 16, version >> 8 & 0xff, version & 0xff);
}
