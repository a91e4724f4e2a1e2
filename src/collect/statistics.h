/* Counting what the collector does, the log, and the client's callback. All but assists need the
 * world lock. */
#pragma once

#include "collect/policy.h"
#include "roots/walk.h"

void tnr_statistics_open(bool log);

void tnr_count_collection(const collection_outcome *outcome, size_t moved, bool helped);
void tnr_count_moved(size_t bytes);
void tnr_count_cycle(void);
void tnr_count_frames(const frame_counts *frames);
void tnr_count_abandoned(void);
void tnr_count_assist(uint64_t duration);

/* Before and after a stop, while the world runs. If it failed, the calling thread's error says why.
 */
void tnr_announce_pause(bool full);
void tnr_count_pause(bool full, uint64_t duration, bool stopped);

/* Tells the callback of a cycle that has ended since it was last told. The world must be running.
 */
void tnr_announce_cycle(void);
