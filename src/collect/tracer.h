/* A tracer's stack of work, and the piles through which tracers pass work on. */
#pragma once

#include <stdatomic.h>

#include "heap/allocator.h"
#include "heap/slots.h"

enum {
    MAX_TRACERS = 64,
    STACK_ENTRIES = 4096,
    DELAYED_MARKS = 16
};

typedef struct {
    char *address;
    uintptr_t plan;
} work_entry;

/* A list that grows without malloc. All zeros is an empty one. */
typedef struct {
    futex_lock lock;
    work_entry *entries;
    size_t capacity, count;
    bool dropped; /* work was lost for want of memory */
} work_pile;

/* These two need the pile's lock, or that nobody else uses it. The first is false if there is no
 * memory. */
bool tnr_pile_add(work_pile *pile, const work_entry *entries, size_t count);
void tnr_pile_take(work_pile *pile, work_entry *entries, size_t count);

/* Empties it, and frees its memory if that is more than `kept` bytes. */
void tnr_pile_clear(work_pile *pile, size_t kept);

/* What one trace is looking for. A cell is wanted if its mark, under `mask`, is `unreached`. */
typedef struct {
    uintptr_t base, extent;
    const span *blocks;
    uint8_t *treatments;
    uint8_t mask, unreached;
    bool of_cycle;         /* the concurrent mark of old objects, which moves nothing */
    work_pile *ephemerons; /* whose keys it has not reached */
} trace_view;

static inline bool is_reached(const trace_view *view, uint8_t mark)
{
    return (mark & view->mask) != view->unreached;
}

typedef enum {
    GO_ON,
    SHARE, /* put half on the pile */
    BREAK_OFF
} trace_advice;

/* A cell that has been reached, while its mark is being prefetched. */
typedef struct {
    uint8_t *mark; /* null if there is none */
    work_entry work;
} delayed_mark;

typedef struct tracer {
    _Alignas(CACHE_LINE) tnr_visitor visitor;
    const trace_view *view;
    work_pile *pile;
    trace_advice (*advise)(struct tracer *t); /* asked every so many objects */
    void (*share)(struct tracer *t);
    bool world_runs;
    work_entry *top;
    allocator *copies;
    size_t unreported_bytes; /* copied */
    size_t scanned;          /* objects, since its owner last reset this */
    uint64_t deadline;
    atomic_bool taken; /* by some thread */
    size_t next_delayed;
    delayed_mark delayed[DELAYED_MARKS]; /* none outside tnr_trace_drain */
    work_entry stack[STACK_ENTRIES];
    char *near[2 * MARKS_PER_BLOCK]; /* cells to scan in the current span */
} tracer;

/* Takes one that is free, or returns null. */
tracer *tnr_tracer_claim(tracer *tracers, size_t count);

/* Moves the oldest entries to the tracer's pile, whose lock is held. If there is no memory they are
 * dropped, or with `must` false, kept. */
void tnr_tracer_unload(tracer *t, size_t count, bool must);

/* Makes room on a full stack. */
void tnr_tracer_spill(tracer *t);

static inline size_t depth_of(const tracer *t)
{
    return (size_t)(t->top - t->stack);
}

static inline void push_work(tracer *t, char *address, uintptr_t plan)
{
    if (t->top == t->stack + STACK_ENTRIES)
        tnr_tracer_spill(t);
    *t->top++ = (work_entry){address, plan};
}
