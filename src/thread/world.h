/* The list of kernel threads, parking, and stopping them all. The list has carriers. Elsewhere a
 * fiber's record stands for its carrier. */
#pragma once

#include "thread/record.h"

typedef struct {
    int stop_signal;
    uint64_t stop_timeout; /* nanoseconds */
} world_settings;

/* Installs the stop signal's handler, and puts the earlier one back. */
tnr_status tnr_world_open(const world_settings *settings);
void tnr_world_close(void);

/* In the child of a fork, whose caller holds the lock: forgets the threads that were waiting. */
void tnr_world_forget_waiters(void);

/* Sends the stop signal, for an interrupt, unless the thread is parked. */
void tnr_nudge(thread *t);

/* Sends it if a word can be changed from one value to another, and returns whether it could. */
bool tnr_nudge_if_exchanged(thread *t, _Atomic uint32_t *place, uint32_t from, uint32_t to);

/* Called by a thread that has just parked: takes any such signal that was already on its way. */
void tnr_absorb_nudges(thread *self);

/* Lets the stop signal through to the calling thread. */
void tnr_world_unblock_signal(void);

/* The world lock guards the list, and its holder alone may stop the world, so the holder is never
 * stopped. Its signals are blocked. `self` is null on a thread that is not attached. */
void tnr_world_lock(thread *self);
void tnr_world_unlock(void);

thread *tnr_world_threads(void);
void tnr_world_add(thread *t);
void tnr_world_remove(thread *t);

/* Returns function(self, argument), called with the lock held. The caller's roots end here, so
 * stale words in the frames below keep nothing alive. */
tnr_status tnr_with_world_lock(thread *self, tnr_status (*function)(thread *, void *),
                               void *argument);

/* Clears the dead stack below the caller, where stale addresses would turn up in later frames as
 * roots. */
void tnr_wipe_stack(void);

/* From inside that: parks every other thread, calls work(argument), and lets them go.
 * Fails without calling if a thread does not stop in time. */
tnr_status tnr_world_stop(thread *self, void (*work)(void *), void *argument);

/* Its two halves. The second is for when the first has succeeded. */
tnr_status tnr_world_halt(thread *self);
void tnr_world_resume(void);

/* Whether a stop has been asked for and is not over. */
bool tnr_world_is_stopping(void);

/* For a thread that is not attached. */
void tnr_world_await_resume(void);

/* Whether fewer threads were running at the last stop than there are processors. */
bool tnr_world_has_spare_processor(void);

/* Set, under the lock, while the runtime is open and no thread of the client's is attached. */
extern atomic_bool tnr_world_is_deserted;

/* If a stop has been asked of this thread, waits it out. */
void tnr_honour_stop(thread *self);

/* Returns function(argument), called with this thread parked. */
void *tnr_call_parked(thread *self, void *(*function)(void *), void *argument);

/* The same for the client's function. */
void *tnr_block_carrier(thread *self, void *(*function)(void *), void *argument);

/* A declared blocking call, from one level into the runtime. */
static inline void *call_blocking(thread *self, void *(*function)(void *), void *argument)
{
    return (self->can_suspend ? tnr_thread_hooks.call_blocking : tnr_block_carrier)(self, function,
                                                                                    argument);
}

/* Parks with the roots at `place`; and waits until the world runs, then joins it. */
void tnr_park(thread *self, const parking_place *place);
void tnr_unpark(thread *self);
