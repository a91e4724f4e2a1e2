/* Tracing ephemerons, and breaking those whose keys have died. */
#pragma once

#include "collect/tracer.h"

/* Defines their kinds. */
tnr_status tnr_ephemerons_open(void);
void tnr_ephemerons_close(void);

/* Traces one if its key has been reached, and otherwise keeps it for later. */
void tnr_scan_ephemeron(tracer *t, char *cell);

/* Keeps work until a key that has not been reached may have been. False if there is no memory.
 * While keys are watched that is exact, and until then the key does not matter. */
bool tnr_await_key(const trace_view *view, uintptr_t key, work_entry work);
bool tnr_keys_are_watched(void);

/* Called when an object in a WATCHED span is first reached. */
void tnr_wake_ephemerons(tracer *t, const char *cell);

/* Moves up to `most` of those that were kept to the tracer's stack, for another look. Returns how
 * many. */
size_t tnr_retry_ephemerons(tracer *t, size_t most);

/* With the world stopped and all else traced: traces what the kept ones keep alive, and breaks the
 * rest. */
void tnr_settle_ephemerons(tracer *first);

/* Whether a trace has reached the object at an address, or does not deal with it. */
bool tnr_has_reached(const trace_view *view, uintptr_t address);
