#include "collect/cycle.h"

#include "collect/compaction.h"
#include "collect/ephemerons.h"
#include "collect/finalizers.h"
#include "collect/rescan.h"
#include "collect/root_set.h"
#include "collect/sweep.h"
#include "collect/trace.h"
#include "heap/cards.h"
#include "platform/error.h"
#include "platform/machine.h"
#include "platform/memory.h"
#include "roots/roots.h"
#include "thread/world.h"

#define KEPT_PILE (256 * KB)

enum {
    MAX_TAKEN = 256
};

static struct {
    _Atomic cycle_phase phase;
    trace_view view;
    work_pile pile, ephemerons;
    bool retried;
    _Atomic size_t marking,
        hungry; /* threads in a slice, and those that found the pile empty meanwhile */
    _Atomic size_t work;
    _Atomic uint64_t time;
    tracer *markers; /* the first is the collector's */
    size_t marker_count;
} cycle;

tnr_status tnr_cycle_open(size_t marker_count)
{
    cycle.markers = tnr_memory_map((marker_count + 1) * sizeof(tracer));
    cycle.marker_count = marker_count;
    return cycle.markers ? TNR_OK
                         : tnr_fail(TNR_NO_MEMORY, "no memory for %zu markers", marker_count);
}

void tnr_cycle_close(void)
{
    tnr_memory_unmap(cycle.markers, (cycle.marker_count + 1) * sizeof(tracer));
    tnr_pile_clear(&cycle.pile, 0);
    tnr_pile_clear(&cycle.ephemerons, 0);
    tnr_rescan_clear();
    cycle = (__typeof__(cycle)){0};
}

cycle_phase tnr_cycle_phase(void)
{
    return cycle.phase;
}

size_t tnr_cycle_work(void)
{
    return cycle.work;
}

uint64_t tnr_cycle_time(void)
{
    return cycle.time;
}

static bool must_break_off(const tracer *t)
{
    return (t->world_runs && tnr_world_is_stopping()) || tnr_now() >= t->deadline;
}

static trace_advice advise(tracer *t)
{
    cycle.work += t->scanned;
    t->scanned = 0;
    if (must_break_off(t))
        return BREAK_OFF;
    return cycle.hungry && atomic_exchange(&cycle.hungry, 0) ? SHARE : GO_ON;
}

static void unload(tracer *t, size_t count)
{
    take_lock(&cycle.pile.lock);
    tnr_tracer_unload(t, count, true);
    drop_lock(&cycle.pile.lock);
}

static void share(tracer *t)
{
    unload(t, (depth_of(t) + 1) / 2);
}

static tracer *equip(tracer *t, bool world_runs, uint64_t deadline)
{
    t->visitor.visit = tnr_trace_slot;
    t->view = &cycle.view;
    t->pile = &cycle.pile;
    t->advise = advise;
    t->share = share;
    t->world_runs = world_runs;
    t->deadline = deadline;
    t->top = t->stack;
    return t;
}

static tracer *collectors_marker(uint64_t deadline)
{
    cycle.view = tnr_view_of(tnr_space.old_blocks, OLD | MARKED, OLD, &cycle.ephemerons);
    return equip(cycle.markers, false, deadline);
}

/* When the pile first runs dry, the ephemerons that were kept get another look, and then the
 * finalizers, so that few are left for the stop. */
static bool take_work(tracer *t)
{
    take_lock(&cycle.pile.lock);
    size_t taken = min_size(divide_up(cycle.pile.count, 2), MAX_TAKEN);
    tnr_pile_take(&cycle.pile, t->stack, taken);
    t->top = t->stack + taken;
    if (!taken)
        tnr_rescan_take(t);
    taken = depth_of(t);
    bool dry = !taken && t->world_runs && cycle.marking == 1;
    bool retry = dry && !cycle.retried;
    cycle.retried |= retry;
    drop_lock(&cycle.pile.lock);
    return taken || (retry && tnr_retry_ephemerons(t, SIZE_MAX)) ||
           (dry && tnr_sort_some_finalizers(t));
}

static bool mark(tracer *t)
{
    uint64_t start = tnr_now();
    bool worked = false;
    do {
        if (!depth_of(t) && !take_work(t))
            break;
        worked = true;
        tnr_trace_drain(t);
    } while (!must_break_off(t));
    unload(t, depth_of(t));
    cycle.work += t->scanned;
    t->scanned = 0;
    cycle.time += tnr_now() - start;
    return worked;
}

bool tnr_cycle_mark(uint64_t deadline)
{
    tracer *t =
        cycle.phase == MARKING ? tnr_tracer_claim(cycle.markers + 1, cycle.marker_count) : NULL;
    if (!t)
        return false;
    cycle.marking++;
    bool worked = mark(equip(t, true, deadline));
    if (--cycle.marking && !worked)
        cycle.hungry = 1;
    atomic_store(&t->taken, false);
    return worked;
}

bool tnr_cycle_is_out_of_work(void)
{
    take_lock(&cycle.pile.lock);
    bool none = !cycle.pile.count && !tnr_rescan_is_pending() && !cycle.marking;
    drop_lock(&cycle.pile.lock);
    return none && tnr_finalizers_are_sorted();
}

static void push_if_marked(void *t, span *s, char *cell, size_t from, size_t to)
{
    (void)from, (void)to;
    if (s->marks[cell_index(s, (uintptr_t)cell)] & MARKED)
        push_work(t, cell, s->plan);
}

void tnr_cycle_note_stores(void)
{
    if (cycle.phase != MARKING)
        return;
    tracer *t = collectors_marker(TNR_FOREVER);
    for (size_t block = 0; (block = tnr_next_dirty_block(block)) < block_count(); block++) {
        const span *s = &tnr_space.blocks[block];
        /* A span with no old object may be freed before the mark comes to it. */
        if (!tnr_space.old_blocks[block] || !s->plan || !s->head->old_count)
            continue;
        if (s->kind->trace) /* once, however many of its cards are dirty */
            tnr_each_dirty_part(block, push_if_marked, t);
        else if (!tnr_rescan_note(block))
            cycle.pile.dropped = true;
    }
    tnr_push_logged_slots(t);
    unload(t, depth_of(t));
}

void tnr_cycle_note_roots(void)
{
    if (cycle.phase != MARKING)
        return;
    tracer *t = collectors_marker(TNR_FOREVER);
    tnr_visit_handles(&t->visitor, true);
    tnr_visit_pins(&t->visitor, true);
    tnr_push_fibers(t, true);
    unload(t, depth_of(t));
}

void tnr_collector_store(void *slot, void *pointer)
{
    *(word *)slot = (uintptr_t)pointer;
    size_t block = block_number((uintptr_t)slot);
    if (cycle.phase != MARKING || block >= block_count() || !tnr_space.old_blocks[block])
        return;
    const work_entry card = {(char *)((uintptr_t)slot & -(uintptr_t)CARD_SIZE),
                             make_plan(PLAN_CARDS, 1)};
    if (!tnr_pile_add(&cycle.pile, &card, 1))
        cycle.pile.dropped = true;
}

void tnr_cycle_begin(void)
{
    cycle.phase = MARKING;
    cycle.work = 0;
    cycle.time = 0;
    cycle.retried = false;
    tracer *t = collectors_marker(TNR_FOREVER);
    tnr_trace_roots(t, false);
    unload(t, depth_of(t));
}

bool tnr_cycle_try_to_complete(uint64_t deadline)
{
    tracer *t = collectors_marker(deadline);
    tnr_trace_roots(t, true);
    mark(t);
    return !cycle.pile.count && !tnr_rescan_is_pending();
}

const trace_view *tnr_cycle_view(void)
{
    return &cycle.view;
}

bool tnr_cycle_dropped_work(void)
{
    return cycle.pile.dropped;
}

static void clear_piles(void)
{
    tnr_pile_clear(&cycle.pile, KEPT_PILE);
    tnr_pile_clear(&cycle.ephemerons, KEPT_PILE);
    tnr_rescan_clear();
}

void tnr_cycle_begin_sweep(void)
{
    clear_piles();
    tnr_sweep_begin_lazily();
    cycle.phase = SWEEPING;
}

void tnr_cycle_rest(void)
{
    cycle.phase = RESTING;
}

void tnr_cycle_abandon(void)
{
    if (cycle.phase == MARKING)
        FOR_EACH_SPAN (s)
            for (size_t index = 0; index < s->cell_count; index++)
                s->marks[index] &= (uint8_t)~MARKED;
    while (cycle.phase == SWEEPING && tnr_sweep_some())
        continue;
    clear_piles();
    tnr_forget_compaction();
    cycle.phase = RESTING;
}
