/* Seats that have nothing to run: how they find work, sleep, and are woken. */
#pragma once

#include "fiber/state.h"

enum {
    BACKLOG = 4 /* fibers that make a queue worth stealing from, however fast it moves */
};

/* Where to queue a fiber for a caller that has no seat. `last` may be null. */
seat *tnr_choose_seat(seat *last);

void tnr_rouse_idle_seat(void);

/* After a seat's own worker has queued a fiber there. */
static inline void announce_here(const seat *s)
{
    if (tnr_scheduler.idle_count && PEEK(s->movable) && (PEEK(s->running) || PEEK(s->count) > 1)) {
        int state = tnr_scheduler.lookouts_state;
        if (state == LOOKOUT_ASLEEP || (state == LOOKOUT_ALERT && PEEK(s->movable) >= BACKLOG))
            tnr_rouse_idle_seat();
    }
    if (PEEK(s->running))
        ring(&tnr_scheduler.monitor_bell);
}

/* After another has. */
void tnr_announce(seat *s);

/* A worker's own record calls these, outside any section. The first returns inside one with a
 * fiber, or outside with null if the scheduler is stopping. The second waits on a doorbell, parked.
 */
fiber *tnr_find_work(worker *w);
bool tnr_wait_parked(thread *self, doorbell *bell, int other, uint64_t deadline);
