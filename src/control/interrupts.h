/* Each thread's queue of functions to run. */
#pragma once

#include "control/task.h"
#include "heap/slots.h"

void tnr_run_next_interrupt(task *self);

/* Runs what is left for a thread that no more can be sent to. */
void tnr_run_last_interrupts(task *self);

/* Frees the queue unrun. */
void tnr_drop_interrupts(task *t);

void tnr_visit_interrupts(tnr_visitor *visitor, const task *t);
