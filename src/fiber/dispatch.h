/* Making fibers ready, choosing the next, and switching to it. */
#pragma once

#include "fiber/state.h"

/* Queues a fiber that is off its stack. The caller is in a section, or is as for tnr_thread_wake.
 */
void tnr_make_ready(fiber *f);

/* A worker's own record calls these in a section. The first takes its seat's next fiber, or gives
 * null. The second returns when the worker has none to run, or no seat. */
fiber *tnr_next_fiber(worker *w);
void tnr_run_from_worker(worker *w, fiber *f);

/* A fiber calls these in the runtime. */

/* It must begin with this, in the section that its record was made in, which this ends. */
void tnr_fiber_arrive(fiber *self, worker *w);

/* Whether it would be tied if it left now. */
static inline bool must_stay(const fiber *self)
{
    const thread *t = &self->task.thread;
    return self->migration == TNR_NEVER_MIGRATES || t->public.foreign_depth > 1 ||
           (self->migration == TNR_MIGRATES_IN_WAITS && t->unexpected_depth);
}

/* Leaves its worker, and returns when it has another or the same. Called in a section. */
void tnr_fiber_leave(fiber *self, departure how, bool tied);

/* Its last step, in a section. It wakes `joiner`, unless that is null. */
last_switch tnr_fiber_finish(fiber *self, thread *joiner);

/* The hooks for the floors below. */
void tnr_suspend(thread *self, uint64_t deadline);
void tnr_resume(thread *t);
void tnr_preempt(task *self);
