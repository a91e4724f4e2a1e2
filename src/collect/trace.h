/* Finding the live objects in the spans that a view gives a treatment, and moving those of spans
 * that are to be evacuated. Afterwards each is marked, where it was or in its new cell. */
#pragma once

#include "collect/tracer.h"

/* A view of the heap as it is now. */
trace_view tnr_view_of(uint8_t *treatments, uint8_t mask, uint8_t unreached, work_pile *ephemerons);

/* Reaches a slot's object, and updates the slot if that moves. */
void tnr_trace_slot(tnr_visitor *visitor, word *slot, tnr_slot_type type);

/* Reaches, and keeps in place, the object that a word of a stack may point into. */
void tnr_reach_ambiguous(tracer *t, uintptr_t value);

/* With the world stopped: pushes the slots that threads have logged. */
void tnr_push_logged_slots(tracer *t);

/* Scans until the stack is empty, or the tracer is advised to break off. */
void tnr_trace_drain(tracer *t);

/* With the world stopped and the first tracer of the team: scans until no work is left anywhere. */
void tnr_trace_finish(tracer *first, bool alone);

/* Makes up for work that was dropped. */
void tnr_trace_again(tracer *first);
