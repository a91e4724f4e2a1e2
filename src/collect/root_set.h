/* Tracing from the roots.
 *
 * A fiber is *in doubt* while all that could wake it is objects that the trace has not reached. It
 * is then treated like an ephemeron with those as keys. If none is reached in the end, the fiber is
 * abandoned: it is traced after all, and woken to be terminated.
 *
 * A concurrent mark reads fibers as it comes to them, and leaves out any that is recent, since the
 * next stop hands it those again.
 */
#pragma once

#include "collect/tracer.h"
#include "roots/walk.h"

/* Reaches what stacks, registers and registered ranges refer to, and the handles, pins and fibers:
 * all of those, or the recent. Returns the bytes that the next collection can expect to read. */
size_t tnr_trace_roots(tracer *t, bool recent);

/* Pushes the fibers, all or the recent, as work for a concurrent mark. */
void tnr_push_fibers(tracer *t, bool recent);

/* Does such work. */
void tnr_scan_fiber_work(tracer *t, work_entry entry);

/* With the world stopped and all else traced: abandons that work's fiber if it is still in doubt.
 */
void tnr_abandon_if_in_doubt(const trace_view *view, work_entry entry);

/* Reaches what every fiber refers to, in doubt or not. */
void tnr_trace_all_fibers(tracer *t);

/* With the world stopped: gives a reader the exact slots of all stacks, or of all that a minor
 * collection would read. Its functions may be null. */
void tnr_walk_stacks(stack_reader *reader, bool recent);
