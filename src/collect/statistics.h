/* Counting what the collector does, and the log. Called under the world lock. */
#pragma once

#include "collect/policy.h"

void tnr_statistics_reset(void);
void tnr_count_collection(const collection_outcome *outcome, size_t moved, bool helped, bool log);
void tnr_count_pause(uint64_t duration);

/* The calling thread's error says which thread did not stop. */
void tnr_count_stall(bool log);
