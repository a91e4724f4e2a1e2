#include "fiber/monitor.h"

#include <tenure/signals.h>

#include "fiber/deadlock.h"
#include "fiber/idle.h"
#include "fiber/poller.h"
#include "fiber/queue.h"
#include "fiber/ranking.h"
#include "fiber/scheduler.h"
#include "fiber/stacks.h"
#include "fiber/workers.h"
#include "platform/native_thread.h"

#define TICK (2500 * TNR_MICROSECOND) /* a time slice is one or two */
#define SHORTEST_PAUSE (40 * TNR_MICROSECOND)
#define ROUND (500 * TNR_MILLISECOND)
#define SPARE_LIFE (5 * TNR_SECOND)

typedef struct {
    thread *self;
    uint64_t pause; /* between looks at blocking calls and at preemptions that are overdue */
    uint64_t next_look, next_tick, next_round;
    uint32_t polls;
    bool is_needed, is_polling, is_releasing;
} monitor;

static atomic_bool is_hurried;

void tnr_hurry_monitor(void)
{
    if (!is_hurried && !atomic_exchange(&is_hurried, true))
        tnr_doorbell_sound(&tnr_scheduler.monitor_bell);
}

static void ask_to_yield(monitor *m, seat *s)
{
    tnr_atomic_begin(&m->self->public);
    tnr_ask_to_yield(s);
    tnr_atomic_end(&m->self->public);
}

static void replace_worker(monitor *m, seat *s, uint64_t call)
{
    worker *w = tnr_hire_worker(m->self);
    if (!w)
        return;
    tnr_atomic_begin(&m->self->public);
    if (atomic_compare_exchange_strong(&s->blocking_call, &call, 0)) {
        s->running = NULL;
        tnr_offer_seat(w, s);
    } else {
        tnr_make_spare(w);
    }
    tnr_atomic_end(&m->self->public);
    m->pause = SHORTEST_PAUSE; /* the next fiber may well block too */
}

static void look(monitor *m, uint64_t now)
{
    m->pause = m->pause + m->pause / 4 < TICK ? m->pause + m->pause / 4 : TICK;
    FOR_EACH_SEAT (s) {
        uint64_t call = s->blocking_call;
        if (call && call == s->seen_call)
            replace_worker(m, s, call);
        else if (!call && s->must_yield && s->running)
            ask_to_yield(m, s);
        s->seen_call = call;
    }
    m->is_releasing = m->is_releasing && tnr_release_some_stacks(m->self);
    if (m->is_releasing)
        m->pause = SHORTEST_PAUSE;
    m->next_look = now + m->pause;
}

/* A seat that runs something higher, or has not yielded when asked, is as good as full. */
static size_t load_of(const seat *s, int level)
{
    return s->count + (s->running != NULL) + (s->is_stuck || s->level > level ? UINT32_MAX / 2 : 0);
}

static void even_out(seat *s)
{
    int level = top_level(s->movable_levels);
    seat *least = s;
    FOR_EACH_SEAT (other)
        if (load_of(other, level) < load_of(least, level))
            least = other;
    size_t difference = excess(load_of(s, level), load_of(least, level));
    /* A short queue that moves is better left in one cache. */
    bool is_worth_it = s->movable >= BACKLOG || s->switches == s->seen_switches || s->level > level;
    if (is_worth_it && difference >= 2 && tnr_move_fibers(s, least, difference / 2))
        tnr_announce(least);
}

static void end_slice(seat *s)
{
    bool is_over = s->running && s->turns == s->seen_turns;
    if (tnr_scheduler.is_hosted && s->running)
        tnr_scheduler.host_is_recalled = true;
    if (tnr_scheduler.host_is_recalled || (is_over && top_level(s->levels) >= s->level))
        tnr_ask_to_yield(s);
    else if (tnr_priorities_are_used)
        tnr_enforce_ranks(s);
}

static bool may_need_monitor(void)
{
    FOR_EACH_SEAT (s)
        if (s->blocking_call ||
            (s->running && (s->count || s->must_yield || tnr_scheduler.is_hosted)))
            return true;
    return false;
}

static void tick(monitor *m, uint64_t now)
{
    m->is_needed = m->is_releasing || may_need_monitor();
    tnr_atomic_begin(&m->self->public);
    FOR_EACH_SEAT (s)
        s->is_stuck = s->must_yield && s->running && s->switches == s->seen_switches;
    FOR_EACH_SEAT (s) {
        if (s->movable)
            even_out(s);
        end_slice(s);
        m->is_needed |= s->switches != s->seen_switches && !s->is_idle;
        s->seen_switches = s->switches;
        s->seen_turns = s->turns;
    }
    tnr_atomic_end(&m->self->public);
    m->is_polling = !tnr_scheduler.lookout && tnr_poll_count() == m->polls;
    m->is_needed |= !m->is_polling && !tnr_scheduler.lookout;
    m->polls = tnr_poll_count();
    m->next_tick = now + TICK;
}

static void go_round(monitor *m, uint64_t now)
{
    tnr_review_stacks(m->self);
    m->is_releasing = tnr_release_some_stacks(m->self);
    m->is_needed |= m->is_releasing;
    tnr_dismiss_spare_workers(m->self, now > SPARE_LIFE ? now - SPARE_LIFE : 0);
    tnr_check_for_deadlock(m->self);
    m->next_round = now + ROUND;
}

static void wait_for_next(monitor *m)
{
    doorbell *bell = &tnr_scheduler.monitor_bell;
    if (!m->is_needed) {
        arm(bell);
        m->is_needed = may_need_monitor() || (!m->is_polling && !tnr_scheduler.lookout);
    }
    if (m->is_needed)
        disarm(bell);
    uint64_t next = m->next_look < m->next_tick ? m->next_look : m->next_tick;
    if (tnr_wait_parked(m->self, bell, m->is_polling ? tnr_poller_descriptor() : -1,
                        m->is_needed ? next : m->next_round)) {
        tnr_atomic_begin(&m->self->public);
        tnr_poll_descriptors();
        tnr_atomic_end(&m->self->public);
        m->polls++;
        m->is_polling = !tnr_scheduler.lookout && tnr_poll_count() == m->polls;
    }
    if (!m->is_needed) {
        /* What it saw before it slept says nothing of how long a fiber has run. */
        FOR_EACH_SEAT (s)
            s->seen_switches = s->seen_turns = UINT32_MAX;
        m->next_look = m->next_tick = 0;
    }
}

void *tnr_run_monitor(tnr_thread *self, void *unused)
{
    tnr_disable_interrupts(self);
    tnr_signal_mask(self, UINT64_MAX);
    tnr_native_be_prompt();
    enter_runtime(thread_of(self));
    monitor m = {thread_of(self), SHORTEST_PAUSE, .next_round = tnr_after(ROUND)};
    while (tnr_scheduler.is_wanted) {
        uint64_t now = tnr_now();
        if (is_hurried && atomic_exchange(&is_hurried, false)) {
            m.pause = SHORTEST_PAUSE;
            m.next_look = m.next_look < now + SHORTEST_PAUSE ? m.next_look : now + SHORTEST_PAUSE;
            m.is_needed = true;
        }
        if (now >= m.next_look)
            look(&m, now);
        if (now >= m.next_tick)
            tick(&m, now);
        if (now >= m.next_round) {
            go_round(&m, now);
            if (tnr_scheduler_retire(task_of(self)))
                break;
        }
        wait_for_next(&m);
    }
    step_out_of_runtime(thread_of(self));
    return unused;
}
