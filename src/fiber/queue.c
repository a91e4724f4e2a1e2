#include "fiber/queue.h"

enum {
    MOST_MOVED = 64 /* at a time, since both seats wait meanwhile */
};

static void lock_both(seat *a, seat *b)
{
    take_lock(&(a < b ? a : b)->lock);
    if (a != b)
        take_lock(&(a < b ? b : a)->lock);
}

static void unlock_both(seat *a, seat *b)
{
    drop_lock(&a->lock);
    if (a != b)
        drop_lock(&b->lock);
}

/* It never seems to be on no queue, so tnr_requeue finds it. */
static void move(fiber *f, seat *from, seat *to)
{
    unlink_fiber(from, f, f->queued_level);
    link_fiber(to, f);
}

size_t tnr_move_fibers(seat *from, seat *to, size_t most)
{
    size_t moved = 0;
    lock_both(from, to);
    int level = top_level(PEEK(from->movable_levels));
    if (level != NO_LEVEL)
        most = min_size(min_size(most, MOST_MOVED), from->queues[level].movable);
    for (fiber *f = level == NO_LEVEL ? NULL : from->queues[level].first, *next; f && moved < most;
         f = next) {
        next = f->next;
        if (!f->is_tied) {
            move(f, from, to);
            moved++;
        }
    }
    unlock_both(from, to);
    return moved;
}

void tnr_fetch_fiber(fiber *f, seat *to)
{
    seat *from = f->queued_on;
    if (!from || from == to)
        return;
    lock_both(from, to);
    if (f->queued_on == from && !f->is_tied)
        move(f, from, to);
    unlock_both(from, to);
}

void tnr_requeue(fiber *f)
{
    for (seat *s; (s = f->queued_on);) {
        take_lock(&s->lock);
        bool found = f->queued_on == s;
        if (found && f->queued_level != level_of(f))
            move(f, s, s);
        drop_lock(&s->lock);
        if (found)
            return;
    }
}
