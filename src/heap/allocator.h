/* An allocator: for each kind and size class, a run of free cells in a span that it owns. Threads
 * and tracers each have one. A thread uses its own only while it is pseudo-atomic. */
#pragma once

#include "heap/spans.h"
#include "heap/store_log.h"

typedef struct allocator {
    tnr_run *runs; /* TNR_RUNS_PER_KIND for each kind */
    uint32_t kind_count;
    struct allocator *next; /* among all */
    store_log stores;       /* its thread's, which is kept here to outlive the thread */
} allocator;

/* Null if there is no memory. All are freed together. */
allocator *tnr_allocator_new(void);
void tnr_allocators_close(void);

/* The first of all. */
allocator *tnr_allocators(void);

/* For one whose thread a fork left behind, perhaps in the middle of moving its tables. */
void tnr_allocator_abandon(allocator *a);

/* Makes room for a kind's runs, which may move the table. */
bool tnr_allocator_cover(allocator *a, tnr_kind number);

static inline tnr_run *run_of(const allocator *a, const kind *k, size_t run_class)
{
    return &a->runs[(size_t)k->number * TNR_RUNS_PER_KIND + run_class];
}

static inline size_t least_cell_size(const kind *k, size_t run_class)
{
    size_t size = max_size(max_size(tnr_class_size(run_class), k->size), MIN_CELL_SIZE);
    return (size + k->alignment - 1) & -k->alignment;
}

/* How much of a stretch of free cells a run gets. */
typedef enum {
    FILL_UNZEROED,
    FILL_ZEROED,
    FILL_ONE_CELL /* zeroed, so that the next allocation comes to the slow path too */
} fill_mode;

/* Moves a run on to the next free cells of its span. False if there are none. */
bool tnr_run_advance(tnr_run *run, fill_mode mode);

/* The same, taking another span when it must. */
bool tnr_run_refill(allocator *a, kind *k, size_t run_class, fill_mode mode, span_request request);

static inline char *bump(tnr_run *run)
{
    char *cell = run->cursor;
    run->cursor += run->cell_size;
    return cell;
}

/* With the world stopped, gives every span in use its frontier, and returns the bytes of cells that
 * owners have not reached. With `disown`, also empties all runs. */
size_t tnr_allocators_settle(bool disown);
