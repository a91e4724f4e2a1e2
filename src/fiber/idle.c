/* Waking a worker costs as much as a hundred switches, and moving a fiber as much as ten. So a
 * fiber is queued where it was woken, and is stolen only if that queue is long, or is standing
 * still.
 *
 * One idle seat is the *lookout*. It alone waits for descriptors. While other seats are busy it is
 * *alert*: it takes short naps and looks at their queues by itself, so they need not wake anyone.
 * When they fall quiet it stops being alert, looks once more, and sleeps. Whoever queues a fiber
 * then reads its state, so one of the two sees the other. A lookout that finds work wakes the next.
 *
 * A seat whose last haul was too little work to pay for the move stays *aloof* for a nap or more:
 * it neither steals nor is woken to.
 */
#include "fiber/idle.h"

#include "fiber/dispatch.h"
#include "fiber/poller.h"
#include "fiber/queue.h"
#include "thread/world.h"

#define STANDSTILL (3 * TNR_MICROSECOND)
#define SEARCH (25 * TNR_MICROSECOND) /* about what sleeping and waking cost */
#define FIRST_NAP (20 * TNR_MICROSECOND)
#define LONGEST_NAP (400 * TNR_MICROSECOND)

#define WORTH_STEALING TNR_MICROSECOND /* of work for each fiber */

static seat *any_idle_seat(void)
{
    seat *lookout = tnr_scheduler.lookout;
    if (lookout && !lookout->count)
        return lookout;
    if (tnr_scheduler.idle_count)
        FOR_EACH_SEAT (s)
            if (s->is_idle && !s->count)
                return s;
    return NULL;
}

seat *tnr_choose_seat(seat *last)
{
    static _Atomic size_t rotation;
    seat *idle = last && last->is_idle && !last->count ? last : any_idle_seat();
    if (idle || last)
        return idle ? idle : last;
    return &tnr_scheduler.seats[rotation++ % tnr_scheduler.seat_count];
}

void tnr_rouse_idle_seat(void)
{
    seat *s = any_idle_seat();
    if (s)
        ring(&s->bell);
}

void tnr_announce(seat *s)
{
    /* One that is idle does the rest itself, when it has taken a fiber. */
    bool was_idle = s->is_idle;
    ring(&s->bell);
    if (was_idle)
        return;
    if (s->movable)
        tnr_rouse_idle_seat();
    ring(&tnr_scheduler.monitor_bell);
}

static bool stands_still(const seat *s)
{
    uint32_t switches = s->switches;
    for (uint64_t until = tnr_after(STANDSTILL); tnr_now() < until;)
        cpu_relax();
    return s->switches - switches <= 1;
}

static bool steal(seat *thief)
{
    size_t count = tnr_scheduler.seat_count;
    for (size_t i = 1; i < count; i++) {
        seat *s = &tnr_scheduler.seats[((size_t)(thief - tnr_scheduler.seats) + i) % count];
        size_t movable = s->movable;
        if (movable && (movable >= BACKLOG || stands_still(s)) &&
            (thief->haul = tnr_move_fibers(s, thief, (s->movable + 1) / 2))) {
            thief->stole_at = tnr_now();
            return true;
        }
    }
    return false;
}

static uint64_t longer(uint64_t nap)
{
    return min_size(max_size(2 * nap, FIRST_NAP), LONGEST_NAP);
}

static bool is_aloof(seat *s)
{
    if (s->haul) {
        uint64_t now = tnr_now();
        s->aloof_for = now - s->stole_at < s->haul * WORTH_STEALING ? longer(s->aloof_for) : 0;
        s->aloof_until = now + s->aloof_for;
        s->haul = 0;
    }
    return s->aloof_for && tnr_now() < s->aloof_until;
}

/* Returns inside a section if it finds a fiber. */
static fiber *look_around(worker *w)
{
    tnr_atomic_begin(&w->own->public);
    fiber *f = tnr_next_fiber(w);
    if (!f && (tnr_poll_descriptors() || (!is_aloof(w->seat) && steal(w->seat))))
        f = tnr_next_fiber(w);
    w->seat->running = f; /* before the monitor is rung */
    if (f)
        return f;
    w->seat->level = NO_LEVEL;
    tnr_atomic_end(&w->own->public);
    return NULL;
}

typedef struct {
    doorbell *bell;
    int other;
    uint64_t deadline;
} doorbell_wait;

static void *wait_at_doorbell(void *argument)
{
    const doorbell_wait *wait = argument;
    return tnr_doorbell_wait(wait->bell, wait->other, wait->deadline) ? argument : NULL;
}

bool tnr_wait_parked(thread *self, doorbell *bell, int other, uint64_t deadline)
{
    return tnr_call_parked(self, wait_at_doorbell, &(doorbell_wait){bell, other, deadline});
}

typedef struct {
    uint64_t nap;
    uint32_t switches; /* of all seats, at the last look */
} vigil;

static bool others_are_active(vigil *v)
{
    uint32_t switches = 0, movable = 0;
    FOR_EACH_SEAT (s) {
        switches += s->switches;
        movable |= s->movable;
    }
    bool active =
        movable || (switches != v->switches && tnr_scheduler.idle_count < tnr_scheduler.seat_count);
    v->switches = switches;
    return active;
}

static uint64_t end_of_nap(seat *s, vigil *v)
{
    if (!others_are_active(v)) {
        tnr_scheduler.lookouts_state = LOOKOUT_ASLEEP;
        if (!others_are_active(v)) {
            v->nap = 0;
            return TNR_FOREVER;
        }
    }
    bool aloof = is_aloof(s);
    tnr_scheduler.lookouts_state = aloof ? LOOKOUT_ALOOF : LOOKOUT_ALERT;
    v->nap = longer(v->nap);
    return aloof ? s->aloof_until : tnr_after(v->nap);
}

static bool become_lookout(seat *s)
{
    seat *lookout = NULL;
    return tnr_scheduler.lookout == s ||
           atomic_compare_exchange_strong(&tnr_scheduler.lookout, &lookout, s);
}

static void rest(worker *w, vigil *v)
{
    seat *s = w->seat;
    arm(&s->bell);
    bool is_lookout = become_lookout(s);
    uint64_t deadline = is_lookout ? end_of_nap(s, v) : TNR_FOREVER;
    if (s->count || s->must_yield || !tnr_scheduler.is_wanted)
        disarm(&s->bell);
    else
        tnr_wait_parked(w->own, &s->bell, is_lookout ? tnr_poller_descriptor() : -1, deadline);
}

static void stop_idling(seat *s)
{
    s->is_idle = false;
    tnr_scheduler.idle_count--;
    if (tnr_scheduler.lookout == s) {
        tnr_scheduler.lookouts_state = LOOKOUT_ASLEEP;
        tnr_scheduler.lookout = NULL;
    }
    bool must_watch = tnr_poller_descriptor() >= 0;
    FOR_EACH_SEAT (other)
        must_watch |= other->movable != 0;
    if (must_watch && (!tnr_scheduler.lookout || s->movable))
        tnr_rouse_idle_seat();
    if (s->count || (must_watch && !tnr_scheduler.idle_count))
        ring(&tnr_scheduler.monitor_bell);
}

/* Only the lookout spins, so that a crowd of idle seats costs no more than one. It does not where
 * work comes from descriptors, whose other ends may need the processor. */
static bool may_search(seat *s)
{
    return become_lookout(s) && !is_aloof(s) && tnr_poller_descriptor() < 0;
}

fiber *tnr_find_work(worker *w)
{
    fiber *f = look_around(w);
    if (f) {
        if (w->seat->count)
            ring(&tnr_scheduler.monitor_bell);
        return f;
    }
    seat *s = w->seat;
    tnr_scheduler.idle_count++;
    s->is_idle = true;
    vigil v = {0};
    uint64_t until = may_search(s) ? tnr_after(SEARCH) : 0;
    while (!f && tnr_scheduler.is_wanted) {
        if (tnr_now() >= until)
            rest(w, &v);
        f = look_around(w);
    }
    stop_idling(s);
    return f;
}
