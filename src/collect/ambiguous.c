/* Tracing cells whose every word is ambiguous.
 *
 * Whether such a word is a pointer, and whether its object is marked, are both close to random, and
 * a branch that is guessed wrong costs as much as the rest of the work. So a batch of cells goes
 * through three loops that have no such branch: one keeps the words that lie in the heap, one those
 * whose objects are not marked, and one marks, pushes and prefetches.
 */
#include "collect/ambiguous.h"

#include "collect/evacuate.h"
#include "platform/sanitizer.h"

enum {
    FEW_CELLS = 8,
    BATCH_CELLS = 32,
    BATCH_WORDS = 192,
    RANGE_STEP = 8 /* words that are tested together */
};

typedef struct {
    uint8_t *mark;
    work_entry work;
} candidate;

/* At least one, even for no plan. */
static size_t words_in(work_entry entry)
{
    return WORD_BITS - PLAN_SHIFT - (size_t)__builtin_clzl(entry.plan | 1 << PLAN_SHIFT);
}

/* Whether a word, given as its offset in the heap, refers to an object that is still to be marked
 * in place. Any other object it reaches itself. */
ALWAYS_INLINE bool is_wanted(tracer *t, const trace_view *view, uintptr_t offset,
                             const bool *displacements, candidate *found)
{
    uint8_t treatment = view->treatments[offset >> BLOCK_SHIFT];
    uintptr_t address = view->base + offset;
    if (TNR_UNLIKELY(treatment != MARK_IN_PLACE)) {
        cell_place cell = treatment ? ambiguous_target(view->treatments, address) : (cell_place){0};
        if (cell.span)
            tnr_evacuate(t, cell.span, cell.index, false);
        return false;
    }
    const span *s = &view->blocks[offset >> BLOCK_SHIFT];
    size_t index = cell_index(s, address);
    char *cell = cell_start(s, index);
    size_t inside = address - (uintptr_t)cell;
    uint8_t state = __atomic_load_n(&s->marks[index], __ATOMIC_RELAXED); /* see trace.c */
    *found = (candidate){&s->marks[index], {cell, s->plan}};
    bool counts =
        displacements ? displacements[min_size(inside, MAX_DISPLACEMENT)] : inside < s->cell_size;
    /* is_object, for a mark that has not been reached. */
    return counts & ((state & (view->mask | QUARANTINE_MASK)) == 0) &
           (state | (index < s->head->frontier));
}

static void reach_all(tracer *t, const uintptr_t *offsets, size_t count, const bool *displacements)
{
    const trace_view view = *t->view;
    candidate found[BATCH_WORDS + WINDOW], *end = found;
    for (size_t i = 0; i < count; i++)
        end += is_wanted(t, &view, offsets[i], displacements, end);
    if (depth_of(t) + count >= STACK_ENTRIES)
        tnr_tracer_spill(t);
    work_entry *top = t->top;
    for (const candidate *c = found; c < end; c++) {
        if (c->work.plan) {
            __builtin_prefetch(c->work.address);
            __builtin_prefetch((word *)c->work.address + words_in(c->work) - 1);
        }
        /* It may have been marked since, as a batch can hold it twice. */
        uint8_t state = __atomic_load_n(c->mark, __ATOMIC_RELAXED);
        __atomic_store_n(c->mark, state | MARKED, __ATOMIC_RELAXED);
        *top = c->work;
        top += (c->work.plan != 0) & !(state & MARKED);
    }
    t->top = top;
}

_Static_assert(OLD == 1, "is_wanted takes it for a truth value");

static uintptr_t address_bits(void)
{
    return UINTPTR_MAX >> tnr_value_tagging.high_bits;
}

ALWAYS_INLINE UNSANITIZED size_t gather(const trace_view *view, uintptr_t bits, const word *slot,
                                        const word *end, uintptr_t *offsets, size_t count)
{
    for (; slot < end; slot++) {
        offsets[count] = (*slot & bits) - view->base;
        count += offsets[count] < view->extent;
    }
    return count;
}

/* With so little work, as along a list, a batch would wait for each of its steps in turn. Branches
 * let the processor run ahead instead, and there they are guessed right. */
static size_t scan_singly(tracer *t, size_t enough)
{
    const trace_view view = *t->view;
    const uintptr_t bits = address_bits();
    const bool *displacements = tnr_value_tagging.displacements;
    size_t scanned = 0;
    for (; scanned < enough && depth_of(t) - 1 < FEW_CELLS && is_all_ambiguous(t->top[-1].plan);
         scanned++) {
        work_entry entry = *--t->top;
        const word *end = (word *)entry.address + words_in(entry);
        for (const word *slot = (word *)entry.address; slot < end; slot++) {
            uintptr_t offset = (*slot & bits) - view.base;
            candidate c;
            if (offset >= view.extent || !is_wanted(t, &view, offset, displacements, &c))
                continue;
            __atomic_store_n(c.mark, *c.mark | MARKED, __ATOMIC_RELAXED);
            /* A branch, so that the next load need not wait for the cell to be worked out. */
            char *cell = tnr_opaque((char *)view.base + offset);
            if (TNR_UNLIKELY(c.work.address != (char *)view.base + offset))
                cell = tnr_opaque(c.work.address);
            if (c.work.plan)
                *t->top++ = (work_entry){cell, c.work.plan};
        }
    }
    return scanned;
}

size_t tnr_trace_ambiguous(tracer *t, size_t enough)
{
    const trace_view view = *t->view;
    const uintptr_t bits = address_bits();
    uintptr_t offsets[BATCH_WORDS + WINDOW];
    size_t scanned = 0;
    while (scanned < enough) {
        if (depth_of(t) <= FEW_CELLS)
            scanned += scan_singly(t, enough);
        work_entry *first = t->top;
        for (size_t words = 0; first > t->stack && first > t->top - BATCH_CELLS &&
                               words < BATCH_WORDS && is_all_ambiguous(first[-1].plan);)
            words += words_in(*--first);
        if (first == t->top)
            break;
        /* The oldest first, as they have had longest to arrive. */
        size_t count = 0;
        for (const work_entry *entry = first; entry < t->top; entry++)
            count = gather(&view, bits, (word *)entry->address,
                           (word *)entry->address + words_in(*entry), offsets, count);
        scanned += (size_t)(t->top - first);
        t->top = first;
        reach_all(t, offsets, count, tnr_value_tagging.displacements);
    }
    return scanned;
}

UNSANITIZED void tnr_trace_range(tracer *t, const void *low, const void *high, bool like_stack)
{
    const trace_view view = *t->view;
    const uintptr_t bits = address_bits();
    const bool *displacements = like_stack ? NULL : tnr_value_tagging.displacements;
    const word *slot = (const word *)round_up((uintptr_t)low, WORD_SIZE);
    const word *end = (const word *)((uintptr_t)high & -WORD_SIZE);
    uintptr_t offsets[BATCH_WORDS + WINDOW];
    size_t count = 0;
    for (; slot + RANGE_STEP <= end; slot += RANGE_STEP) {
        /* Static data is mostly zeros and small numbers. */
        uintptr_t any = 0;
        for (size_t i = 0; i < RANGE_STEP; i++)
            any |= slot[i];
        if (any < view.base)
            continue;
        count = gather(&view, bits, slot, slot + RANGE_STEP, offsets, count);
        if (count >= BATCH_WORDS) {
            reach_all(t, offsets, count, displacements);
            count = 0;
            if (t->advise(t) == SHARE)
                t->share(t);
        }
    }
    reach_all(t, offsets, gather(&view, bits, slot, end, offsets, count), displacements);
}
