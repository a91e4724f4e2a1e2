/* The part of a thread's record that inline code uses. Clients use the functions, not the members.
 */
#ifndef TENURE_RECORD_H
#define TENURE_RECORD_H

#include <tenure/base.h>

/* Free cells of one kind and size, which one thread bumps through. */
typedef struct {
    char *cursor;
    char *zeroed_end; /* cells from the cursor up to here hold zeros */
    char *end;
    size_t cell_size;
} tnr_run;

typedef struct tnr_thread {
    /* The thread is pseudo-atomic while either of these is non-zero. Inline sequences do not nest
     * in each other, so they set a flag, which is cheaper than counting. */
    uint8_t in_sequence;
    uint8_t interrupted; /* non-zero when something waits for the end of the section */
    uint32_t atomic_depth;

    uint32_t kind_count; /* rows in `runs`; zero sends every allocation to the slow path */
    tnr_run *runs;       /* TNR_RUNS_PER_KIND for each kind */

    uint8_t *cards; /* indexed by (address >> TNR_CARD_SHIFT) & card_mask; zero is clean */
    uintptr_t card_mask;
} tnr_thread;

#endif
