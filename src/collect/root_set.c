#include "collect/root_set.h"

#include "collect/ambiguous.h"
#include "collect/ephemerons.h"
#include "collect/finalizers.h"
#include "collect/statistics.h"
#include "collect/trace.h"
#include "roots/fibers.h"
#include "roots/roots.h"
#include "thread/world.h"

#define KEPT_SLOTS (256 * KB)

typedef struct {
    stack_reader reader;
    tracer *tracer;
    size_t bytes;
} root_trace;

/* The exact slots of frames, which wait until all pins are known. */
static work_pile frame_slots;

static tracer *tracer_of(stack_reader *reader)
{
    return ((root_trace *)reader)->tracer;
}

/* A compiler may hold a tagged value shifted halfway to its address, and may step a pointer past
 * the end of an object before its last access. Such a word is mostly the start of the next object,
 * so it would keep whatever happens to lie before that, and all that this leads to. C steps through
 * the raw bytes of a plain struct but not through its references, so the plain struct that a word
 * is just past is returned, for the caller to do less about. */
ALWAYS_INLINE cell_place reach_from_stack(tracer *t, uintptr_t value)
{
    unsigned high_bits = tnr_value_tagging.high_bits;
    if (!high_bits && value - t->view->base > t->view->extent + CACHE_LINE)
        return (cell_place){0};
    tnr_reach_ambiguous(t, value);
    if (high_bits)
        tnr_reach_ambiguous(t, value >> high_bits);
    uintptr_t last_byte = (value & tnr_value_tagging.address_mask) - 1;
    cell_place before = condemned_cell_at(t->view->treatments, last_byte);
    if (!before.span || !before.span->kind->indexable)
        return before;
    tnr_reach_ambiguous(t, last_byte);
    return (cell_place){0};
}

static void pin(cell_place cell)
{
    if (cell.span && (cell.span->marks[cell.index] || cell.index < cell.span->frontier))
        cell.span->marks[cell.index] |= PINNED;
}

static void reach_from_thread(stack_reader *reader, uintptr_t value)
{
    pin(reach_from_stack(tracer_of(reader), value));
}

static bool ends_in_reference(cell_place cell)
{
    const layout *l = layout_of(cell.span->kind, cell_start(cell.span, cell.index));
    size_t last = cell.span->cell_size / WORD_SIZE - 1;
    return l && (layout_window(l, TNR_POINTER, last, 1) || layout_window(l, TNR_VALUE, last, 1));
}

static void pin_if_moving(const trace_view *view, uintptr_t address)
{
    cell_place cell = ambiguous_target(view->treatments, address);
    /* Once other tracers are at work, all that is to be pinned has been. */
    if (cell.span && !view->of_cycle && view->treatments[first_block(cell.span)] & EVACUATE &&
        !(cell.span->marks[cell.index] & PINNED))
        pin(cell);
}

/* A pin keeps a dead struct's bytes for one collection only, and a fiber is not read in each. */
static void reach_from_fiber(stack_reader *reader, uintptr_t value)
{
    tracer *t = tracer_of(reader);
    cell_place before = reach_from_stack(t, value);
    uintptr_t start = before.span ? (uintptr_t)cell_start(before.span, before.index) : 0;
    if (start && ends_in_reference(before))
        pin_if_moving(t->view, start);
    else if (start)
        tnr_reach_ambiguous(t, start);
}

static void pin_from_word(const trace_view *view, uintptr_t value)
{
    pin_if_moving(view, value);
    pin_if_moving(view, value >> tnr_value_tagging.high_bits);
    pin_if_moving(view, (value & tnr_value_tagging.address_mask) - 1);
}

static void pin_from_fiber(stack_reader *reader, uintptr_t value)
{
    pin_from_word(tracer_of(reader)->view, value);
}

/* A variable that was listed before it had a value may hold anything. */
static UNSANITIZED void keep_frame_slot(stack_reader *reader, word *slot, tnr_slot_type type)
{
    tracer *t = tracer_of(reader);
    uintptr_t address = slot_address(type, *slot);
    if (ambiguous_target(t->view->treatments, address).span &&
        !tnr_pile_add(&frame_slots, &(work_entry){(char *)slot, type}, 1))
        tnr_reach_ambiguous(t, address);
}

static UNSANITIZED void reach_frame_slots(tracer *t)
{
    for (size_t i = 0; i < frame_slots.count; i++) {
        word *slot = (word *)frame_slots.entries[i].address, copy = *slot;
        tnr_trace_slot(&t->visitor, &copy, (tnr_slot_type)frame_slots.entries[i].plan);
        *slot = copy;
    }
    tnr_pile_clear(&frame_slots, KEPT_SLOTS);
}

static void pin_slot(tnr_visitor *t, word *slot, tnr_slot_type type)
{
    (void)type;
    pin_from_word(((tracer *)t)->view, *slot);
}

static bool is_in_doubt(const trace_view *view, const thread *f)
{
    if (!tnr_upper_roots.may_abandon(f))
        return false;
    for (size_t i = 0; i < f->waiting->count; i++)
        if (tnr_has_reached(view, (uintptr_t)place_of(f->waiting, i)))
            return false;
    return true;
}

static size_t reach_stack_of(root_trace *trace, const thread *f)
{
    tnr_upper_roots.visit_record(&trace->tracer->visitor, f, true);
    return tnr_scan_suspended(f, &trace->reader);
}

/* Any tracer may do this, so it is conservative. */
static bool reach_all_of(void *t, thread *f)
{
    reach_stack_of(&(root_trace){{.read_word = reach_from_fiber}, .tracer = t}, f);
    tnr_upper_roots.visit_record(&((tracer *)t)->visitor, f, false);
    return true;
}

/* The tracer looks up the span of any entry's address. */
static work_entry fiber_work(size_t number, bool whole_chunk)
{
    return (work_entry){tnr_space.base, make_plan(PLAN_STORE, 1 + 2 * number + whole_chunk)};
}

static size_t number_in(work_entry entry)
{
    return ((entry.plan >> PLAN_SHIFT) - 1) / 2;
}

static void push_entry(tracer *t, work_entry entry)
{
    push_work(t, entry.address, entry.plan);
}

static bool push_fiber(void *t, thread *f)
{
    push_entry(t, fiber_work(f->slot, false));
    return true;
}

void tnr_push_fibers(tracer *t, bool recent)
{
    if (recent)
        tnr_each_fiber(true, push_fiber, t);
    for (size_t i = 0; !recent && i < tnr_fiber_chunk_count(); i++)
        push_entry(t, fiber_work(i * CHUNK_SLOTS, true));
}

/* Without the memory to keep it, it is a root for this once. */
static bool put_off(const trace_view *view, const thread *f)
{
    if (!is_in_doubt(view, f))
        return false;
    bool kept = true;
    for (size_t i = 0; kept && i < (tnr_keys_are_watched() ? f->waiting->count : 1); i++)
        kept = tnr_await_key(view, (uintptr_t)place_of(f->waiting, i), fiber_work(f->slot, false));
    return kept;
}

void tnr_scan_fiber_work(tracer *t, work_entry entry)
{
    size_t number = number_in(entry);
    if (entry.plan == fiber_work(number, true).plan) {
        for (size_t i = 0; i < CHUNK_SLOTS; i++)
            if (tnr_fiber_record(number + i))
                push_entry(t, fiber_work(number + i, false));
        return;
    }
    futex_lock *lock = &tnr_fiber_chunk(number / CHUNK_SLOTS)->lock;
    take_lock(lock);
    thread *f = tnr_fiber_record(number);
    if (f && (f->is_aged || !t->world_runs) && !put_off(t->view, f))
        reach_all_of(t, f);
    drop_lock(lock);
}

void tnr_abandon_if_in_doubt(const trace_view *view, work_entry entry)
{
    thread *f = tnr_fiber_record(number_in(entry));
    if (is_in_doubt(view, f)) {
        tnr_upper_roots.abandon(f);
        tnr_count_abandoned();
    }
}

void tnr_trace_all_fibers(tracer *t)
{
    t->visitor.visit = tnr_trace_slot;
    tnr_each_fiber(false, reach_all_of, t);
}

static bool reach_or_pin_stack(void *data, thread *f)
{
    root_trace *trace = data;
    tracer *t = trace->tracer;
    if (!is_in_doubt(t->view, f)) {
        size_t bytes = reach_stack_of(trace, f);
        trace->bytes += f->is_aged ? 0 : bytes;
        return true;
    }
    t->visitor.visit = pin_slot;
    tnr_upper_roots.visit_record(&t->visitor, f, true);
    t->visitor.visit = tnr_trace_slot;
    tnr_scan_suspended(f, &(root_trace){{.read_word = pin_from_fiber}, .tracer = t}.reader);
    return push_fiber(t, f);
}

/* One that is in doubt now was so before, and has been pushed. */
static bool reach_exact_roots(void *data, thread *f)
{
    tracer *t = data;
    if (!is_in_doubt(t->view, f))
        tnr_upper_roots.visit_record(&t->visitor, f, false);
    return true;
}

size_t tnr_trace_roots(tracer *t, bool recent)
{
    root_trace trace = {{reach_from_thread, .read_slot = keep_frame_slot}, .tracer = t};
    tnr_begin_walks();
    t->visitor.visit = tnr_trace_slot;
    for (const thread *each = tnr_world_threads(); each; each = each->next)
        trace.bytes += tnr_scan_thread(each, &trace.reader);
    trace.reader.read_word = reach_from_fiber;
    tnr_visit_pins(&t->visitor, recent);
    trace.bytes += tnr_visit_ranges(&t->visitor, true);
    if (t->view->of_cycle)
        tnr_push_fibers(t, recent);
    else
        tnr_each_fiber(recent, reach_or_pin_stack, &trace);

    tnr_count_frames(&trace.reader.counts);

    /* Objects may move from here on. */
    reach_frame_slots(t);
    trace.bytes += tnr_visit_ranges(&t->visitor, false);
    tnr_visit_handles(&t->visitor, recent);
    tnr_visit_finalizers(&t->visitor);
    if (!t->view->of_cycle)
        tnr_each_fiber(recent, reach_exact_roots, t);
    return trace.bytes;
}

static void ignore_word(stack_reader *reader, uintptr_t value)
{
    (void)reader, (void)value;
}

static void ignore_slot(stack_reader *reader, word *slot, tnr_slot_type type)
{
    (void)reader, (void)slot, (void)type;
}

static bool walk_fiber(void *reader, thread *f)
{
    tnr_scan_suspended(f, reader);
    return true;
}

void tnr_walk_stacks(stack_reader *reader, bool recent)
{
    reader->read_word = ignore_word;
    reader->read_slot = reader->read_slot ? reader->read_slot : ignore_slot;
    tnr_begin_walks();
    for (const thread *each = tnr_world_threads(); each; each = each->next)
        tnr_scan_thread(each, reader);
    tnr_each_fiber(recent, walk_fiber, reader);
}
