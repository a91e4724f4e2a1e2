/* Finding the live objects in the spans that have been given a treatment, and moving those of spans
 * that are to be evacuated. Afterwards each is MARKED, where it was or in its new cell. */
#pragma once

#include "collect/work.h"

typedef struct {
    bool full;
    size_t copy_limit; /* bytes; past it, and if memory runs out, objects are marked in place */
} trace_settings;

/* Returns the bytes copied. */
size_t tnr_trace(const trace_settings *settings);

void tnr_trace_drain(tracer *t);
