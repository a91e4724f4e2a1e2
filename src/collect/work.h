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

#include "collect/tracer.h"

/* `drain` empties a tracer's stack. */
tnr_status tnr_work_open(size_t tracer_count, void (*drain)(tracer *));
void tnr_work_close(void);

/* Starts the helper threads if that has not been done. The world must be running. */
void tnr_work_hire_helpers(void);

/* Ends them. They are started again when they are next needed. */
void tnr_work_dismiss_helpers(void);

/* In the child of a fork: forgets the helpers, and the threads that were assisting. */
void tnr_work_forget_team(void);

/* What a stopped thread does: it traces for as long as there is work, or may soon be. */
void tnr_work_assist(void);

/* The first tracer. Nothing is shared until tnr_work_finish, so the roots that it has
 * marked by then are marked before any other thread looks. */
tracer *tnr_work_begin(const trace_view *view);

/* For a trace that moves nothing: lets the others trace while the first still reads the roots. */
void tnr_work_share_early(void);

/* Traces until all work is done, by itself if `alone`. Returns false if some was dropped for want
 * of memory. */
bool tnr_work_finish(tracer *first, bool alone);

/* Whether other threads may be tracing, and whether one has in this trace. */
extern bool tnr_work_is_shared;
bool tnr_work_was_helped(void);
