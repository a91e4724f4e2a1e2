/* Compacting a heap that is marked concurrently, a bounded step for each cycle.
 *
 * One cycle's sweep sets a few sparse spans aside. The next one's mark remembers the cards that
 * refer into them. When that ends, their live objects are made young again and those cards dirty,
 * and a minor collection moves them out.
 */
#pragma once

#include "heap/space.h"

void tnr_compaction_open(void);

/* The sweep offers each span, with the heap lock. Returns true if it is set aside. */
bool tnr_consider_for_compaction(span *s);

/* After the sweep: keeps those spans if the heap is sparse, or else files them. Returns whether it
 * is so sparse that the next cycle should start at once. Takes the heap lock. */
bool tnr_choose_compaction(void);

/* The mark found a reference into one. `slot` may be outside the heap, or null. */
void tnr_remember_referrer(const word *slot);

/* When the mark has ended and the sweep has begun: prepares that minor collection, or returns false
 * if there is none to run. Afterwards, says how long it took. */
bool tnr_begin_compaction(void);
void tnr_end_compaction(uint64_t duration, uint64_t goal);

/* For a full collection, which files every span itself. */
void tnr_forget_compaction(void);
