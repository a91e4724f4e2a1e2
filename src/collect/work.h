/* Sharing a trace among threads.
 *
 * Each tracer has a stack of work. It moves the older half to a common pile when the stack is full
 * or another tracer is idle. Only an active tracer adds to the pile, and one stops being active
 * only when it finds the pile empty, so the trace is over exactly when none is active. Whether a
 * helper wakes in time, or at all, affects speed alone.
 *
 * The collecting thread is the first tracer. The others are stopped threads that have a processor
 * anyway, and helper threads, which are woken only once a trace has proved long.
 */
#pragma once

#include <stdatomic.h>

#include "heap/allocator.h"
#include "heap/slots.h"

enum {
    MAX_TRACERS = 64,
    STACK_ENTRIES = 4096
};

typedef struct {
    char *address;
    uintptr_t plan;
} work_entry;

typedef struct {
    _Alignas(CACHE_LINE) tnr_visitor visitor;
    work_entry *top;
    allocator *copies;
    size_t unreported_bytes; /* copied */
    size_t scanned;          /* objects, since it last thought of waking helpers */
    atomic_bool taken;       /* by some thread */
    work_entry stack[STACK_ENTRIES];
    char *near[2 * MARKS_PER_BLOCK]; /* cells to scan in the current span */
} tracer;

/* `drain` empties a tracer's stack. */
tnr_status tnr_work_open(size_t tracer_count, void (*drain)(tracer *));
void tnr_work_close(void);

/* Starts the helper threads if that has not been done. The world must be running. */
void tnr_work_hire_helpers(void);

/* In the child of a fork: forgets the helpers, and the threads that were assisting. */
void tnr_work_forget_team(void);

/* What a stopped thread does: it traces for as long as there is work, or may soon be. */
void tnr_work_assist(void);

/* The first tracer. Nothing is shared until tnr_work_finish, so the roots that it has
 * marked by then are marked before any other thread looks. */
tracer *tnr_work_begin(void);

/* Traces until all work is done. Returns false if some was dropped for want of memory. */
bool tnr_work_finish(tracer *first);

/* Whether other threads may be tracing, and whether one has in this trace. */
extern bool tnr_work_is_shared;
bool tnr_work_was_helped(void);

/* A tracer asks this after every so many objects, and if it has work to spare, shares it. */
bool tnr_work_is_wanted(tracer *t, size_t scanned);
void tnr_work_share(tracer *t);

/* Makes room on a full stack. */
void tnr_work_spill(tracer *t);

static inline void push_work(tracer *t, char *address, uintptr_t plan)
{
    if (t->top == t->stack + STACK_ENTRIES)
        tnr_work_spill(t);
    *t->top++ = (work_entry){address, plan};
}
