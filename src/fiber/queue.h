/* A seat's fibers that are ready: one list for each priority, oldest first. */
#pragma once

#include "fiber/state.h"

/* These need the seat's lock. */

#define ADD_TO(place, change) POKE(place, PEEK(place) + (uint32_t)(change))

ALWAYS_INLINE void link_fiber(seat *s, fiber *f)
{
    int level = f->queued_level = level_of(f);
    level_queue *queue = &s->queues[level];
    f->next = NULL;
    if ((f->previous = queue->last)) {
        f->previous->next = f;
    } else {
        queue->first = f;
        ADD_TO(s->levels, 1U << level);
    }
    queue->last = f;
    f->seat = s;
    POKE(f->queued_on, s);
    ADD_TO(s->count, 1);
    if (f->is_tied)
        return;
    ADD_TO(s->movable, 1);
    if (!queue->movable++)
        ADD_TO(s->movable_levels, 1U << level);
}

ALWAYS_INLINE void unlink_fiber(seat *s, const fiber *f, int level)
{
    level_queue *queue = &s->queues[level];
    fiber *next = f->next, *previous = f == queue->first ? NULL : f->previous;
    if (previous)
        previous->next = next;
    else
        queue->first = next;
    /* The first one's link back is never read, so the next fiber need not be in the cache. */
    if (!next)
        queue->last = previous;
    else if (previous)
        next->previous = previous;
    if (!previous && !next)
        ADD_TO(s->levels, -(1U << level));
    ADD_TO(s->count, -1);
    if (f->is_tied)
        return;
    ADD_TO(s->movable, -1);
    if (!--queue->movable)
        ADD_TO(s->movable_levels, -(1U << level));
}

/* What a switch to it will read first. */
ALWAYS_INLINE void prefetch_fiber(const fiber *f)
{
    if (!f)
        return;
    __builtin_prefetch(f);
    __builtin_prefetch(&f->task.thread.suspended_at);
    __builtin_prefetch(&f->task.priority);
    __builtin_prefetch(&f->next);
}

/* Takes the next of the highest level, unless that is below `least`. */
ALWAYS_INLINE fiber *take_next(seat *s, int least, fiber *favourite)
{
    int level = top_level(PEEK(s->levels));
    if (level < least)
        return NULL;
    bool favoured =
        favourite && PEEK(favourite->queued_on) == s && favourite->queued_level == level;
    fiber *f = favoured ? favourite : s->queues[level].first;
    unlink_fiber(s, f, level);
    prefetch_fiber(s->queues[level].first);
    POKE(f->queued_on, NULL);
    if (!favoured)
        POKE(s->turns, PEEK(s->turns) + 1);
    return f;
}

/* Moves up to `most` that are not tied, from the highest level that has any, and returns how many.
 */
size_t tnr_move_fibers(seat *from, seat *to, size_t most);

/* Moves one fiber, if it is ready and not tied. */
void tnr_fetch_fiber(fiber *f, seat *to);

/* Puts a fiber that is ready behind those of its present priority. */
void tnr_requeue(fiber *f);
