/* Fibers' stacks, each with its record at the top, so that one that waits takes a single page. */
#pragma once

#include "fiber/state.h"

/* Takes a fiber that is free, and returns inside a section, with it recent. One that has run before
 * is as that left it. On failure returns null, outside. Called in the runtime. */
fiber *tnr_take_fiber(thread *self, size_t stack_size);

/* These two are called in a section. `w` is the calling worker, or null. */
void tnr_free_fiber(worker *w, fiber *f);
void tnr_return_free_fibers(worker *w);

/* The first notes how many free stacks have not been needed since it was last called. The second
 * gives back the memory of a few of those, and returns whether any are left. */
void tnr_review_stacks(thread *self);
bool tnr_release_some_stacks(thread *self);

/* In the child of a fork: only this fiber is left, which may be null. */
void tnr_forget_stacks(fiber *survivor);

void tnr_stacks_close(void);
