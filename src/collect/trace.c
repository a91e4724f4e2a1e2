/* The tracer's loop.
 *
 * Work is an address and a plan. Nearly every plan is a bitmap of slots, scanned by one loop; the
 * other forms only break down into those. An object is pushed when it is marked. Its mark is
 * prefetched a few references before that, and its cell a few entries before it is scanned.
 *
 * Marking in place uses plain stores. Two tracers may then both scan one object, which does no
 * harm: they write the same addresses into its slots. Everything that they read was written before
 * the world stopped, or is handed over through the pile's lock.
 * A concurrent mark reads slots while they change: whatever it misses is on a card that is scanned
 * again.
 */
#include "collect/trace.h"

#include "collect/ambiguous.h"
#include "collect/compaction.h"
#include "collect/ephemerons.h"
#include "collect/evacuate.h"
#include "collect/finalizers.h"
#include "collect/root_set.h"
#include "collect/work.h"
#include "heap/cards.h"

enum {
    PREFETCH_DEPTH = 16,
    PREFETCHED_LINES = 4,
    OBJECTS_PER_OFFER = 128,
    PART_WORDS = 8 * WINDOW /* a longer part is halved, so that tracers can share it */
};

trace_view tnr_view_of(uint8_t *treatments, uint8_t mask, uint8_t unreached, work_pile *ephemerons)
{
    return (trace_view){(uintptr_t)tnr_space.base,
                        block_count() << BLOCK_SHIFT,
                        tnr_space.blocks,
                        treatments,
                        mask,
                        unreached,
                        treatments == tnr_space.old_blocks,
                        ephemerons};
}

/* For an ambiguous slot, or a span with any treatment but marking in place. Returns how far the
 * object moved. */
static uintptr_t reach_slowly(tracer *t, const word *slot, const span *s, size_t index, bool exact)
{
    bool evacuating = t->view->treatments[first_block(s->head)] & EVACUATE;
    if (evacuating && t->view->of_cycle)
        tnr_remember_referrer(slot);
    bool may_move = exact && evacuating && !t->view->of_cycle;
    return (uintptr_t)tnr_evacuate(t, s, index, may_move) - (uintptr_t)cell_start(s, index);
}

ALWAYS_INLINE work_entry *mark_in_place(const trace_view *view, work_entry *top, delayed_mark cell)
{
    uint8_t state = __atomic_load_n(cell.mark, __ATOMIC_RELAXED);
    if (is_reached(view, state))
        return top;
    __atomic_store_n(cell.mark, state | MARKED, __ATOMIC_RELAXED);
    if (cell.work.plan)
        *top++ = cell.work;
    return top;
}

/* The view is a copy in the caller's frame, where stores to mark bytes cannot alias it. */
ALWAYS_INLINE work_entry *reach(const trace_view *view, tracer *t, work_entry *top, word *slot,
                                uintptr_t held, uintptr_t address)
{
    uintptr_t offset = address - view->base;
    if (offset >= view->extent)
        return top;
    uint8_t treatment = view->treatments[offset >> BLOCK_SHIFT];
    if (treatment == IGNORE)
        return top;
    const span *s = &view->blocks[offset >> BLOCK_SHIFT];
    size_t index = cell_index(s, address);
    if (TNR_UNLIKELY(treatment != MARK_IN_PLACE)) {
        t->top = top;
        uintptr_t distance = reach_slowly(t, slot, s, index, true);
        /* Adding the distance keeps the slot's tags, and its offset in the object. */
        if (distance)
            __atomic_store_n(slot, held + distance, __ATOMIC_RELAXED);
        return t->top;
    }
    delayed_mark cell = {&s->marks[index], {cell_start(s, index), s->plan}};
    __builtin_prefetch(cell.mark, 1);
    delayed_mark *place = &t->delayed[t->next_delayed++ % DELAYED_MARKS];
    delayed_mark oldest = *place;
    *place = cell;
    return oldest.mark ? mark_in_place(view, top, oldest) : top;
}

/* An ambiguous word never moves its object. If one has moved, the word was not among those that
 * pin, so it is on a clean card and older than the object: it cannot be a reference to it. */
static void reach_ambiguous(tracer *t, const word *slot, uintptr_t value)
{
    cell_place cell = ambiguous_target(t->view->treatments, value);
    const bool *displacements = slot ? tnr_value_tagging.displacements : NULL;
    if (!cell.span)
        return;
    size_t inside = value - (uintptr_t)cell_start(cell.span, cell.index);
    if (!displacements || displacements[min_size(inside, MAX_DISPLACEMENT)])
        reach_slowly(t, slot, cell.span, cell.index, false);
}

ALWAYS_INLINE work_entry *scan_slot(const trace_view *view, tracer *t, work_entry *top, word *slot,
                                    tnr_slot_type type)
{
    uintptr_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (type == TNR_POINTER)
        return reach(view, t, top, slot, held, held);
    if (type == TNR_VALUE)
        return is_reference(&tnr_value_tagging, held)
                   ? reach(view, t, top, slot, held, held & tnr_value_tagging.address_mask)
                   : top;
    if ((held & (UINTPTR_MAX >> tnr_value_tagging.high_bits)) - view->base >= view->extent)
        return top;
    t->top = top;
    reach_ambiguous(t, slot, held);
    return t->top;
}

ALWAYS_INLINE work_entry *scan_slots(const trace_view *view, tracer *t, work_entry *top,
                                     char *address, uintptr_t bits, tnr_slot_type type)
{
    for (; bits; bits &= bits - 1)
        top = scan_slot(view, t, top, (word *)address + lowest_bit(bits), type);
    return top;
}

ALWAYS_INLINE work_entry *make_room(tracer *t, work_entry *top, size_t entries)
{
    if (TNR_LIKELY(top <= t->stack + STACK_ENTRIES - entries))
        return top;
    t->top = top;
    tnr_tracer_spill(t);
    return t->top;
}

static work_entry *mark_delayed(tracer *t, work_entry *top)
{
    top = make_room(t, top, DELAYED_MARKS);
    for (size_t count = min_size(t->next_delayed, DELAYED_MARKS), i = 0; i < count; i++) {
        top = mark_in_place(t->view, top, t->delayed[i]);
        t->delayed[i].mark = NULL;
    }
    t->next_delayed = 0;
    return top;
}

/* Scans a cell, and all that it leads to inside its span. A structure that was built in one go lies
 * mostly there, and those cells need no look-up, no plan and no prefetch. Counts them in `scanned`.
 */
ALWAYS_INLINE work_entry *scan_locally(const trace_view *view, tracer *t, work_entry *top,
                                       const span *s, char *cell, tnr_slot_type type,
                                       size_t *scanned)
{
    const uintptr_t start = (uintptr_t)s->start;
    const uintptr_t all_bits = s->plan >> PLAN_SHIFT;
    uint8_t *const marks = s->marks;
    char **near = t->near;
    for (;;) {
        for (uintptr_t bits = all_bits; bits; bits &= bits - 1) {
            word *slot = (word *)cell + lowest_bit(bits);
            uintptr_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
            uintptr_t address = slot_address(type, held);
            if (!address)
                continue;
            if (address - start >= BLOCK_SIZE) {
                top = reach(view, t, make_room(t, top, 1), slot, held, address);
                continue;
            }
            size_t index = (size_t)((address - start) * s->reciprocal >> RECIPROCAL_SHIFT);
            uint8_t state = __atomic_load_n(&marks[index], __ATOMIC_RELAXED);
            if (is_reached(view, state))
                continue;
            __atomic_store_n(&marks[index], state | MARKED, __ATOMIC_RELAXED);
            uintptr_t target = start + index * s->cell_size;
            /* A branch, so that the next load need not wait for the two multiplications. */
            if (TNR_UNLIKELY(target != address)) {
                address = target;
                __asm__ volatile("");
            }
            *near++ = (char *)address;
        }
        if (near == t->near)
            return top;
        cell = *--near;
        ++*scanned;
    }
}

void tnr_trace_slot(tnr_visitor *visitor, word *slot, tnr_slot_type type)
{
    tracer *t = (tracer *)visitor;
    t->top = mark_delayed(t, scan_slot(t->view, t, make_room(t, t->top, 1), slot, type));
}

static void expand_part(tracer *t, char *address, size_t words)
{
    const span *s = &tnr_space.blocks[block_number((uintptr_t)address)];
    char *cell = cell_start(s, cell_index(s, (uintptr_t)address));
    if (s->kind->is_ephemeron) {
        t->top = mark_delayed(t, t->top); /* or its key could be marked with nobody watching */
        tnr_scan_ephemeron(t, cell);
        return;
    }
    if (s->kind->trace) {
        /* An impure one is always dirty, so it comes again in the stop that ends the mark. */
        if (!t->world_runs || !s->kind->always_dirty)
            tnr_visit_part(&t->visitor, s, cell, 0, words);
        return;
    }
    const layout *l = layout_of(s->kind, cell);
    if (!l || !l->has_slots)
        return;
    size_t from = (size_t)(address - cell) / WORD_SIZE;
    if (!l->tail_has_slots)
        words = min_size(words, excess(l->head_words, from));
    for (; words > PART_WORDS; words /= 2)
        push_work(t, address + words / 2 * WORD_SIZE, make_plan(PLAN_PART, words - words / 2));
    /* Last first, so that memory is read upwards. */
    for (size_t at = round_up(words, WINDOW); at;) {
        at -= WINDOW;
        for (tnr_slot_type type = TNR_POINTER; type <= TNR_AMBIGUOUS; type++) {
            uintptr_t bits = layout_window(l, type, from + at, words - at);
            if (bits)
                push_work(t, address + at * WORD_SIZE, make_plan(type, bits));
        }
    }
}

static void push_dirty_part(void *t, span *s, char *cell, size_t from, size_t to)
{
    bool whole = to - from == s->cell_size / WORD_SIZE;
    push_work(t, cell + from * WORD_SIZE, whole ? s->plan : make_plan(PLAN_PART, to - from));
}

static void push_logged_slot(void *t, const void *slot)
{
    if (tnr_space.old_blocks[block_number((uintptr_t)slot)])
        push_work(t, (char *)slot, PLAN_STORE);
}

void tnr_push_logged_slots(tracer *t)
{
    tnr_each_logged_slot(push_logged_slot, t);
}

/* By the time that a concurrent mark comes to it, the span may have been freed or made anew. */
static void scan_logged_slot(tracer *t, word *slot)
{
    size_t block = block_number((uintptr_t)slot);
    const span *s = &tnr_space.blocks[block];
    if (!tnr_space.old_blocks[block] || !s->logs_stores)
        return;
    size_t index = cell_index(s, (uintptr_t)slot);
    uint8_t required = t->view->of_cycle ? OLD | MARKED : sound_old_mark(s->head);
    /* As in each_part_in. */
    if ((__atomic_load_n(&s->marks[index], __ATOMIC_ACQUIRE) & required) != required)
        return;
    const char *cell = cell_start(s, index);
    size_t at = (size_t)((char *)slot - cell) / WORD_SIZE;
    const layout *l = at < s->cell_size / WORD_SIZE ? layout_of(s->kind, cell) : NULL;
    for (tnr_slot_type type = TNR_POINTER; l && type <= TNR_VALUE; type++)
        if (layout_window(l, type, at, 1))
            t->top = scan_slot(t->view, t, t->top, slot, type);
}

static void expand(tracer *t, work_entry entry)
{
    size_t count = entry.plan >> PLAN_SHIFT;
    switch (entry.plan & PLAN_FORM_MASK) {
    case TNR_AMBIGUOUS:
        if (is_all_ambiguous(entry.plan) && !t->view->of_cycle)
            push_work(t, entry.address, entry.plan); /* for the next batch */
        else
            t->top = scan_slots(t->view, t, t->top, entry.address, count, TNR_AMBIGUOUS);
        break;
    case PLAN_CARDS:
        if (count)
            tnr_each_marked_part(entry.address, count, push_dirty_part, t);
        else
            tnr_each_dirty_part(block_number((uintptr_t)entry.address), push_dirty_part, t);
        break;
    case PLAN_STORE:
        if (count) {
            t->top = mark_delayed(t, t->top); /* a mark that lands later would wake no fiber */
            tnr_scan_fiber_work(t, entry);
        } else {
            scan_logged_slot(t, (word *)entry.address);
        }
        break;
    default:
        expand_part(t, entry.address, count);
    }
}

ALWAYS_INLINE work_entry *scan(const trace_view *view, tracer *t, work_entry *top, work_entry entry,
                               size_t *scanned)
{
    const span *s = &view->blocks[((uintptr_t)entry.address - view->base) >> BLOCK_SHIFT];
    uintptr_t form = entry.plan & PLAN_FORM_MASK;
    uintptr_t payload = entry.plan >> PLAN_SHIFT;
    if (entry.plan == s->plan && view->treatments[s - view->blocks] == MARK_IN_PLACE) {
        if (form == TNR_POINTER)
            return scan_locally(view, t, top, s, entry.address, TNR_POINTER, scanned);
        if (form == TNR_VALUE)
            return scan_locally(view, t, top, s, entry.address, TNR_VALUE, scanned);
    }
    top = make_room(t, top, WINDOW);
    if (form == TNR_POINTER)
        return scan_slots(view, t, top, entry.address, payload, TNR_POINTER);
    if (form == PLAN_HEADER) {
        const layout *l = layout_of(s->kind, entry.address);
        if (!l)
            return top;
        if (!(l->first[TNR_POINTER] | l->first[TNR_AMBIGUOUS])) {
            form = TNR_VALUE;
            payload = l->first[TNR_VALUE] & low_bits(payload);
        } else if (!(l->first[TNR_VALUE] | l->first[TNR_AMBIGUOUS])) {
            *top = (work_entry){entry.address,
                                make_plan(TNR_POINTER, l->first[TNR_POINTER] & low_bits(payload))};
            return top + 1;
        }
    }
    if (form == TNR_VALUE)
        return scan_slots(view, t, top, entry.address, payload, TNR_VALUE);
    t->top = top;
    expand(t, entry);
    return t->top;
}

/* Entries whose cells are being prefetched. */
typedef struct {
    work_entry entries[PREFETCH_DEPTH];
    size_t head, tail;
} prefetch_queue;

/* False if the tracer is to break off. What is being prefetched is work like any other, but a
 * tracer that shares keeps some. */
ALWAYS_INLINE bool take_advice(tracer *t, prefetch_queue *queue)
{
    trace_advice advice = t->advise(t);
    if (advice == BREAK_OFF)
        t->top = mark_delayed(t, t->top);
    while (advice != GO_ON && queue->tail - queue->head > (advice == SHARE)) {
        work_entry entry = queue->entries[--queue->tail % PREFETCH_DEPTH];
        push_work(t, entry.address, entry.plan);
    }
    if (advice == SHARE && depth_of(t) + (queue->tail - queue->head) > 1)
        t->share(t);
    return advice != BREAK_OFF;
}

ALWAYS_INLINE work_entry *fill_queue(const tracer *t, work_entry *top, prefetch_queue *queue)
{
    while (top > t->stack && queue->tail - queue->head < PREFETCH_DEPTH) {
        work_entry entry = *--top;
        /* Most structures are built from their leaves, so what a cell leads to lies before it. */
        for (size_t line = 0; line < PREFETCHED_LINES; line++)
            __builtin_prefetch(entry.address - line * CACHE_LINE);
        queue->entries[queue->tail++ % PREFETCH_DEPTH] = entry;
    }
    return top;
}

void tnr_trace_drain(tracer *t)
{
    const trace_view view = *t->view;
    prefetch_queue queue;
    queue.head = queue.tail = 0;
    size_t scanned = 0;
    work_entry *top = t->top;
    t->visitor.visit = tnr_trace_slot;
    for (;;) {
        if (TNR_UNLIKELY(++scanned >= OBJECTS_PER_OFFER)) {
            t->top = top;
            t->scanned += scanned;
            if (!take_advice(t, &queue))
                return;
            top = t->top;
            scanned = 0;
        }
        if (top > t->stack && TNR_UNLIKELY(is_all_ambiguous(top[-1].plan)) && !view.of_cycle) {
            t->top = top;
            scanned += tnr_trace_ambiguous(t, OBJECTS_PER_OFFER);
            top = t->top;
            continue;
        }
        top = fill_queue(t, top, &queue);
        if (queue.head != queue.tail)
            top = scan(&view, t, top, queue.entries[queue.head++ % PREFETCH_DEPTH], &scanned);
        else if (t->next_delayed)
            top = mark_delayed(t, top);
        else
            break;
    }
    t->top = top;
    t->scanned += scanned;
    tnr_evacuation_report(t);
}

void tnr_reach_ambiguous(tracer *t, uintptr_t value)
{
    reach_ambiguous(t, NULL, value);
}

/* Dropped work was for objects that count as reached, so scanning all of those makes up for it. */
void tnr_trace_again(tracer *first)
{
    tnr_trace_all_fibers(first);
    tnr_trace_drain(first);
    FOR_EACH_SPAN (s) {
        for (size_t index = 0; s->plan && index < s->cell_count; index++) {
            uint8_t mark = s->marks[index];
            if (mark & MARKED || (mark & OLD && is_reached(first->view, mark) && !is_unswept(s))) {
                push_work(first, cell_start(s, index), s->plan);
                tnr_trace_drain(first);
            }
        }
    }
}

void tnr_trace_finish(tracer *first, bool alone)
{
    while (!tnr_work_finish(first, alone))
        tnr_trace_again(first);
}
