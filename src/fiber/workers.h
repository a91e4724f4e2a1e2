/* The kernel threads that run fibers. All is called in the runtime, outside any section, unless it
 * says otherwise. */
#pragma once

#include "fiber/state.h"

/* Makes the calling thread this worker. */
void tnr_become_worker(worker *w, thread *self);

/* Takes a spare worker, or starts one. The caller must then give it one thing to do. Null on
 * failure. */
worker *tnr_hire_worker(thread *self);

/* These three give it that, in a section. */
void tnr_offer_seat(worker *w, seat *s);
void tnr_lodge(worker *w, fiber *guest);
void tnr_make_spare(worker *w);

/* Ends and joins those that have been spare since before a time. */
void tnr_dismiss_spare_workers(thread *self, uint64_t since);

/* Once the scheduler has stopped running. */
void tnr_dismiss_all_workers(thread *self);

/* In the child of a fork. */
void tnr_forget_workers(void);
