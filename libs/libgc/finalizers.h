/* libgc's finalizers, which unlike Tenure's may be ordered, and run inside allocations. */
#pragma once

#include "threads.h"

/* Runs those that are due, or tells the client of them, as it has chosen. Returns whether any ran.
 */
bool layer_attend_to_finalizers(client *c);

/* Steps of a collection. The second comes once all that is alive has been reached. */
void layer_visit_finalizers(tnr_visitor *visitor, bool minor);
void layer_find_due_finalizers(tracer *first, bool minor);

/* Reaches what an object refers to, but not the object. With `except_itself`, not even then. */
void layer_reach_contents(tracer *t, void *object, bool except_itself);

bool layer_has_finalizers(void);

/* Whether many finalizable objects have grown old since the last full collection. */
bool layer_finalizers_pile_up(void);
