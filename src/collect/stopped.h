/* One collection, with the world stopped. */
#pragma once

#include <tenure/runtime.h>

#include "collect/condemn.h"

void tnr_stopped_open(const tnr_options *options);

/* Runs it, tells the policy and the statistics, and then, if it was minor, advances the concurrent
 * cycle. */
void tnr_collect_stopped(const collection_plan *given, uint64_t started_at, bool begin_cycle);

/* When that last ended. It needs no lock. */
uint64_t tnr_last_collection_time(void);

/* Ends the cycle if its sweep is done. It needs only the world lock. */
void tnr_conclude_cycle(void);
