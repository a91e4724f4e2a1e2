/* Reaching an object outside the inner loop, which may move it. */
#pragma once

#include "collect/tracer.h"

void tnr_evacuation_begin(size_t copy_limit);

/* Adds what a tracer has copied to the total, and returns that. */
size_t tnr_evacuation_report(tracer *t);

/* Returns where the object is from now on. The first tracer to reach it copies it, or marks it in
 * place, and pushes it. */
char *tnr_evacuate(tracer *t, const span *s, size_t index, bool may_move);
