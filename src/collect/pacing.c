#include "collect/pacing.h"

#include "collect/cycle.h"
#include "collect/sizing.h"
#include "collect/statistics.h"
#include "collect/sweep.h"
#include "platform/machine.h"

#define SLICE (100 * TNR_MICROSECOND)

/* Integers, since a client's floating-point modes are in force here. */
enum {
    WHOLE = 1024,
    OVERDUE_HASTE = 3 /* there was more to mark than expected, and the heap is past its limit */
};

static struct {
    size_t work, headroom, old_at_start;
    size_t survival; /* out of WHOLE */
    atomic_bool held;
} pace;

void tnr_pace_mark(size_t work, size_t headroom)
{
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

static bool mark_is_behind(size_t bytes)
{
    size_t promoted = excess(tnr_old_bytes() + tnr_foreign_bytes(), pace.old_at_start) +
                      (tnr_spans_handed_out() + bytes) / WHOLE * pace.survival;
    uint64_t progress = promoted / (pace.headroom / WHOLE);
    progress += OVERDUE_HASTE * excess(progress, WHOLE);
    return tnr_cycle_work() < pace.work * progress / WHOLE;
}

static bool work_for_a_slice(size_t bytes)
{
    if (tnr_cycle_phase() == SWEEPING)
        return tnr_sweep_some();
    if (tnr_cycle_phase() != MARKING || !mark_is_behind(bytes))
        return false;
    uint64_t start = tnr_now();
    bool worked = tnr_cycle_mark(start + SLICE);
    if (worked)
        tnr_count_assist(tnr_now() - start);
    else if (tnr_cycle_is_out_of_work())
        tnr_spans_expire_budget();
    return worked;
}

void tnr_pay_for(thread *self, size_t bytes)
{
    bool more = tnr_cycle_phase() != RESTING;
    for (size_t paid = 0; more && paid < bytes; paid += BLOCK_SIZE) {
        tnr_atomic_begin(&self->public);
        more = !pace.held && work_for_a_slice(bytes);
        tnr_atomic_end(&self->public);
    }
}
