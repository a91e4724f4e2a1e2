/* A fiber's start and end. */
#pragma once

#include "fiber/state.h"

/* Called in a section, by a worker that has just left the stack of a fiber that has ended. */
void tnr_fiber_has_left(worker *w, fiber *f);

/* Whether a record has a fiber that has not ended, or has not been joined or released. */
bool tnr_fiber_is_in_use(const thread *t);

/* The hooks for the floors below. */
tnr_status tnr_join_fiber(task *self, task *joined, uint64_t deadline, void **result);
tnr_status tnr_release_fiber(task *self, task *released);
bool tnr_may_abandon(const thread *t);
void tnr_abandon(thread *t);
