/* Collecting the old generation while the program runs.
 *
 *     RESTING   until a stop reads the roots
 *     MARKING   until a stop finds no work left
 *     SWEEPING  until all is swept
 *
 * The mark sees old objects only. Minor collections go on meanwhile, and promote their survivors
 * unmarked. Each first hands its dirty cards to the mark, to be scanned again. So when one has just
 * ended, every path from a root to an unmarked object goes through a root or through work on the
 * pile. If the same stop then reads the roots and empties the pile, the mark is complete. It tries
 * that only when little is left, and gives up at a deadline.
 *
 * Marking and sweeping are done in slices, by the background thread and by threads that allocate. A
 * slice excludes stops: it runs with the background lock, or in a pseudo-atomic section.
 */
#pragma once

#include "collect/tracer.h"

typedef enum {
    RESTING,
    MARKING,
    SWEEPING
} cycle_phase;

tnr_status tnr_cycle_open(size_t marker_count);
void tnr_cycle_close(void);

cycle_phase tnr_cycle_phase(void);

/* Of the current or the last mark: objects scanned, and nanoseconds of all threads. */
size_t tnr_cycle_work(void);
uint64_t tnr_cycle_time(void);

/* Marks until the deadline, or until a stop is asked for. False if it found nothing to do. */
bool tnr_cycle_mark(uint64_t deadline);

/* Whether the mark can do no more without a stop. */
bool tnr_cycle_is_out_of_work(void);

/* With the world lock, once the sweep is done. */
void tnr_cycle_rest(void);

/* The rest need the world stopped. These two are part of a minor collection: the first while the
 * cards are dirty, and the second after the sweep, before handles, pins and fibers are aged. */
void tnr_cycle_note_stores(void);
void tnr_cycle_note_roots(void);

/* A store by the collector, into a root or an object. */
void tnr_collector_store(void *slot, void *pointer);

/* These two come after one. The second returns whether the mark is now complete, but for weak
 * objects. */
void tnr_cycle_begin(void);
bool tnr_cycle_try_to_complete(uint64_t deadline);

/* The view of the mark, for the team to finish it with. Then the sweep begins. */
const trace_view *tnr_cycle_view(void);
bool tnr_cycle_dropped_work(void);
void tnr_cycle_begin_sweep(void);

/* Before a full collection: drops a mark, or completes a sweep. */
void tnr_cycle_abandon(void);
