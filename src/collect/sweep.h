/* After a trace: what was reached becomes old, and the rest of the condemned spans free. Only mark
 * bytes are touched, never the cells, except to poison them. */
#pragma once

#include "heap/space.h"

enum {
    POISON = 0xdb /* a word of these is no valid address */
};

typedef struct {
    size_t old_bytes; /* in the whole heap */
    size_t survived;  /* bytes of young objects */
    size_t movable_survived,
        movable_homes; /* those that may move, and the spans that they were in */
} sweep_result;

/* `old_bytes` is from the last sweep. */
sweep_result tnr_sweep(bool full, bool poison, size_t old_bytes);
