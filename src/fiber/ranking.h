/* Seeing that the fibers that run have the highest priorities, on all seats together. None of this
 * is done until a program uses priorities. All is called in a section. */
#pragma once

#include "fiber/state.h"

/* Has a seat choose again as soon as it can. */
void tnr_ask_to_yield(seat *s);

/* After a fiber has been queued on a seat: if it outranks one that is running, asks the seat that
 * runs the lowest. */
void tnr_enforce_ranks(seat *holder);

/* Before a seat chooses: brings it a fiber that outranks all of its own, and is not below `least`.
 */
void tnr_fetch_higher(seat *s, int least);

/* After it has chosen. */
void tnr_check_rank(seat *s, fiber *running);

/* The hook for a change of priority. */
void tnr_rank_again(task *t);
