/* The reserve: the last part of a stack, which is guarded while overflow is a trap. Touching it
 * opens it, so that there is room to finish what must not be split, and to run handlers. It is
 * closed again when the thread next leaves a frame well clear of it. */
#pragma once

#include "control/task.h"

#define FIBER_RESERVE (64 * KB)

extern atomic_bool tnr_overflow_is_trapped;

/* Gives the calling thread one, if overflow is a trap and it has none; and takes that away. */
void tnr_make_reserve(task *self);
void tnr_remove_reserve(task *t);

static inline bool reserve_is_open(const task *t)
{
    return t->reserve.low && !t->thread.guard_end;
}

/* Closes it unless the stack is within `margin` bytes of it. Unwinding that has arrived needs
 * little, since every frame is made clear of the reserve. Otherwise a cleanup may be running, which
 * should have room to finish. */
enum {
    ARRIVAL_MARGIN = 4 * 1024,
    CLEANUP_MARGIN = 64 * 1024
};

void tnr_close_reserve(task *self, size_t margin);

/* Before a frame is made: raises an overflow that is pending, or that is nearer than any frame may
 * be. */
void tnr_check_stack(task *self);

/* The rest are for signal handlers. */

/* Opens the reserve if it is closed and has this address. */
bool tnr_open_reserve_at(task *self, const char *address);

/* Whether a fault at this address is the stack running out altogether. */
bool tnr_stack_is_exhausted(const task *self, const char *address, const ucontext_t *context);

/* Whether the context could be diverted and call a function, if need be by opening the reserve. */
bool tnr_make_room_on_stack(task *self, ucontext_t *context);

/* Offers a pending overflow to the handlers. If none unwinds, the thread goes on in the reserve. */
void tnr_raise_overflow(task *self);
