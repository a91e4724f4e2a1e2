/* Whoever queues a fiber then reads the seats' levels, and a seat that has chosen publishes its
 * level and then reads the queues. So one of the two sees that the fiber outranks that seat. A seat
 * that has been asked takes on the higher level at once, so that the next fiber asks another. */
#include "fiber/ranking.h"

#include "control/interruptible.h"
#include "fiber/monitor.h"
#include "fiber/queue.h"
#include "thread/world.h"

void tnr_ask_to_yield(seat *s)
{
    s->must_yield = true;
    fiber *f = s->running;
    if (!f) {
        ring(&s->bell);
        return;
    }
    thread *t = record_of(f);
    set_pending(&f->task, PENDING_PREEMPTION);
    /* Only hints, since the monitor will ask again. */
    if (s->blocking_call) {
        tnr_hurry_monitor();
    } else if (tnr_any_code_is_interruptible() && t != current_thread() &&
               __atomic_load_n(&t->public.foreign_depth, __ATOMIC_RELAXED) <=
                   __atomic_load_n(&f->task.library_depth, __ATOMIC_RELAXED)) {
        set_interrupted(t, INTERRUPTED_BY_RUNTIME);
        tnr_nudge(t);
    }
}

static seat *lowest_seat(seat *preferred)
{
    seat *lowest = preferred;
    FOR_EACH_SEAT (s)
        if (s->level < lowest->level)
            lowest = s;
    return lowest;
}

void tnr_enforce_ranks(seat *holder)
{
    for (;;) {
        int top = top_level(holder->levels), movable = top_level(holder->movable_levels);
        bool outranks_holder = top > holder->level;
        seat *victim = movable == top || !outranks_holder ? lowest_seat(holder) : holder;
        int level = victim->level, wanted = victim == holder ? top : movable;
        /* An idle seat comes by itself for a fiber that is only waiting its turn. */
        if (wanted <= level || (level == NO_LEVEL && !outranks_holder))
            return;
        if (atomic_compare_exchange_strong(&victim->level, &level, wanted)) {
            tnr_ask_to_yield(victim);
            return;
        }
    }
}

/* The other seat that has the highest fiber to give, if that is above a level. A seat keeps the one
 * that it is about to run. */
static seat *find_higher(const seat *own, int level)
{
    seat *best = NULL;
    FOR_EACH_SEAT (s) {
        int top = top_level(s->movable_levels);
        if (s != own && top > level && (s->running || s->count > 1)) {
            level = top;
            best = s;
        }
    }
    return best;
}

void tnr_fetch_higher(seat *s, int least)
{
    int own = top_level(s->levels);
    if (own == NO_LEVEL && !least && !s->running && s->level == NO_LEVEL)
        return; /* it is idle, and has not been asked */
    seat *other = find_higher(s, own > least ? own : least - !least);
    if (other)
        tnr_move_fibers(other, s, 1);
}

void tnr_check_rank(seat *s, fiber *running)
{
    int level = level_of(running);
    s->level = level;
    if (s->must_yield || top_level(s->levels) > level || find_higher(s, level)) {
        s->must_yield = true;
        set_pending(&running->task, PENDING_PREEMPTION);
    }
}

void tnr_rank_again(task *t)
{
    fiber *f = fiber_of(t);
    tnr_requeue(f);
    seat *s = f->seat;
    if (s && s->running == f)
        tnr_ask_to_yield(s);
    else if (s)
        tnr_enforce_ranks(s);
}
