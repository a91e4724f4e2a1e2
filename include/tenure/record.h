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

/* A thread's binding of a dynamic variable. */
typedef struct {
    uintptr_t value;
    uintptr_t **entry;   /* the variable's, in bound_values */
    uintptr_t *shadowed; /* what that held before */
} tnr_binding;

/* A lock that a thread holds. The stamp's low bits say how: zero is a mutex, taken once. */
typedef struct {
    void *lock;
    uint64_t stamp;
} tnr_held_lock;

enum {
    TNR_STAMP_UNIT = 8
};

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

    uint32_t pending_interrupts; /* other threads set bits in it */
    uint32_t interrupts_disabled;
    uint32_t foreign_depth; /* the runtime's own code counts too */

    uintptr_t **bound_values; /* by variable; null where the global value applies */
    tnr_binding *binding_top, *binding_limit;

    tnr_held_lock *held_top, *held_limit; /* there is always an entry below the top */
    uint64_t frame_stamp; /* grows with each catch, so it tells which locks were taken inside one */
} tnr_thread;

typedef void *tnr_function(tnr_thread *self, void *argument);

#endif
