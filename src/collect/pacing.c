#include "collect/pacing.h"

#include "collect/background.h"
#include "collect/cycle.h"
#include "collect/sizing.h"
#include "collect/statistics.h"
#include "collect/sweep.h"
#include "platform/machine.h"

#define SLICE (100 * TNR_MICROSECOND)

/* Integers, since a client's floating-point modes are in force here. */
enum {
    WHOLE = 1024,
    REST_PER_SLICE = 2, /* a thread gets this much time for each slice that it gives */
    SURCHARGE_STEPS = 8,
    OVERDUE_HASTE = 3 /* there was more to mark than expected, and the heap is past its limit */
};

static struct {
    size_t work, headroom, grace, old_at_start;
    size_t survival; /* out of WHOLE */
    atomic_bool held;
} pace;

void tnr_pace_mark(size_t work, size_t headroom, size_t grace)
{
    pace.grace = grace;
    pace.work = work;
    pace.headroom = max_size(headroom, WHOLE);
    pace.old_at_start = tnr_old_bytes() + tnr_foreign_bytes();
}

void tnr_pace_survival(double survival)
{
    pace.survival = min_size((size_t)(survival * WHOLE), WHOLE);
}

void tnr_pacing_hold(bool held)
{
    pace.held = held;
}

static bool mark_is_behind(size_t bytes, size_t grace)
{
    size_t promoted = excess(tnr_old_bytes() + tnr_foreign_bytes(), pace.old_at_start) +
                      (tnr_spans_handed_out() + bytes) / WHOLE * pace.survival;
    uint64_t progress = excess(promoted, grace) / (pace.headroom / WHOLE);
    progress += OVERDUE_HASTE * excess(progress, WHOLE);
    return tnr_cycle_work() < pace.work * progress / WHOLE;
}

static bool work_for_a_slice(thread *self, size_t bytes)
{
    if (tnr_cycle_phase() == SWEEPING)
        return tnr_sweep_some();
    if (tnr_cycle_phase() != MARKING || !mark_is_behind(bytes, 0))
        return false;
    uint64_t start = tnr_now();
    if (start < self->carrier->rests_until && !mark_is_behind(bytes, pace.grace))
        return false;
    bool worked = tnr_cycle_mark(start + SLICE);
    uint64_t duration = tnr_now() - start;
    self->carrier->rests_until = start + duration + REST_PER_SLICE * min_size(duration, 2 * SLICE);
    if (worked)
        tnr_count_assist(duration);
    else if (tnr_cycle_is_out_of_work())
        tnr_spans_expire_budget();
    return worked;
}

/* A program may change the heap faster than one slice for each block can mark. So past the grace,
 * the price rises with the heap. */
static size_t surcharge(void)
{
    if (tnr_cycle_phase() != MARKING)
        return 0;
    return excess(tnr_old_bytes(), tnr_size.limit + pace.grace) /
           (tnr_size.limit / SURCHARGE_STEPS + 1);
}

void tnr_pay_for(thread *self, size_t bytes)
{
    tnr_background_hint();
    bool more = tnr_cycle_phase() != RESTING;
    size_t price = more ? bytes + surcharge() * BLOCK_SIZE : 0;
    for (size_t paid = 0; more && paid < price; paid += BLOCK_SIZE) {
        tnr_atomic_begin(&self->public);
        more = !pace.held && work_for_a_slice(self, bytes);
        tnr_atomic_end(&self->public);
    }
}
