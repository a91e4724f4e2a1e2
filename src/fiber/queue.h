/* A seat's fibers that are ready: one list for each priority, oldest first. */
#pragma once

#include "fiber/state.h"

/* The first four need the seat's lock. */

static inline void count_queued(seat *s, const fiber *f, int change)
{
    level_queue *queue = &s->queues[f->queued_level];
    uint32_t bit = 1U << f->queued_level;
    POKE(s->count, PEEK(s->count) + (uint32_t)change);
    POKE(s->levels, (PEEK(s->levels) & ~bit) | (queue->first ? bit : 0));
    if (f->is_tied)
        return;
    queue->movable += (size_t)change;
    POKE(s->movable, PEEK(s->movable) + (uint32_t)change);
    POKE(s->movable_levels, (PEEK(s->movable_levels) & ~bit) | (queue->movable ? bit : 0));
}

ALWAYS_INLINE void link_fiber(seat *s, fiber *f)
{
    f->queued_level = level_of(f);
    level_queue *queue = &s->queues[f->queued_level];
    f->next = NULL;
    f->previous = queue->last;
    *(queue->last ? &queue->last->next : &queue->first) = f;
    queue->last = f;
    f->seat = s;
    POKE(f->queued_on, s);
    count_queued(s, f, 1);
}

ALWAYS_INLINE void unlink_fiber(seat *s, fiber *f)
{
    level_queue *queue = &s->queues[f->queued_level];
    *(f->previous ? &f->previous->next : &queue->first) = f->next;
    *(f->next ? &f->next->previous : &queue->last) = f->previous;
    count_queued(s, f, -1);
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
    unlink_fiber(s, f);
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
