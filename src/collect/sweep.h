/* After a trace: what was reached becomes old, and the rest of the condemned spans free. Only mark
 * bytes are touched, never the cells, except to poison them. */
#pragma once

#include "heap/space.h"

enum {
    POISON = 0xdb /* a word of these is no valid address */
};

typedef struct {
    size_t survived; /* bytes of young objects */
    size_t movable_survived,
        movable_homes; /* those that may move, and the spans that they were in */
} sweep_result;

void tnr_sweep_open(bool poison);

/* The bytes of old cells in the whole heap, as far as they have been swept. */
size_t tnr_old_bytes(void);

/* The part of them that is never scanned, at the last full collection. */
size_t tnr_old_bytes_without_slots(void);

/* The old bytes that stops have freed, in all. It may wrap. */
size_t tnr_shrinkage(void);

/* With the world stopped: sweeps the spans in use, or all, and cleans the cards. */
sweep_result tnr_sweep(bool full);

/* Marks every young object, which needs no trace. */
void tnr_mark_all_young(void);

/* Makes a span's marked cells young again and its other old ones dead, and puts it in use. */
void tnr_rejuvenate(span *s);

/* Makes an object dead, whatever refers to it. A large one is freed at once, and a small one by the
 * next sweep. No collection may run meanwhile, nor a concurrent one be under way. */
void tnr_discard(span *s, size_t index);

/* After a concurrent mark, all spans are unswept until threads get round to them, a few at a time.
 * These may be called in a pseudo-atomic section, or with the background lock. The second is false
 * if it found none left. */
void tnr_sweep_begin_lazily(void);
bool tnr_sweep_some(void);
bool tnr_sweep_is_done(void);
