/* Layouts, compiled to one bitmap of words for each type of slot.
 *
 * A bitmap covers the head, one element of the tail and a window beyond, so the window of slots at
 * any word of any object is two loads and a shift.
 */
#pragma once

#include <tenure/kind.h>

#include "platform/numbers.h"

/* A plan is one word that says how to scan memory from some address. Its low bits are a slot type,
 * with a bitmap of words above them, or one of the other forms here. Zero means nothing to scan. */
enum {
    PLAN_PART = 4,   /* above: a count of words, all in one cell */
    PLAN_HEADER = 5, /* a cell no longer than a window, whose header picks its layout */
    PLAN_CARDS = 6,  /* above: a count of cards to scan again for marked cells; or zero, for the
                        dirty cards of a block */
    PLAN_STORE = 7,  /* a logged slot, to be scanned if its cell would be under a dirty card; or,
                        with anything above, fibers */
    PLAN_SHIFT = 3,
    PLAN_FORM_MASK = (1 << PLAN_SHIFT) - 1,
    WINDOW = WORD_BITS - 4, /* words in a plan's bitmap */
    SLOT_TYPES = TNR_AMBIGUOUS + 1
};

static inline uintptr_t make_plan(unsigned form, uintptr_t payload)
{
    return payload << PLAN_SHIFT | form;
}

typedef struct {
    uintptr_t first[SLOT_TYPES];    /* the window at word zero */
    uintptr_t *bitmaps[SLOT_TYPES]; /* null for a type that does not occur */
    size_t head_words, period;
    bool has_slots, tail_has_slots;
    bool indexable; /* C might reach it through an address outside it */
} layout;

/* `what` names the layout in a message. */
tnr_status tnr_layout_compile(const tnr_layout *source, const char *what, layout *l);
void tnr_layout_free(layout *l);

/* Bit i says whether word from + i is a slot of this type, for i below `count` and WINDOW. */
static inline uintptr_t layout_window(const layout *l, tnr_slot_type type, size_t from,
                                      size_t count)
{
    const uintptr_t *bitmap = l->bitmaps[type];
    if (!bitmap)
        return 0;
    if (from > l->head_words)
        from = l->head_words + (l->period == 1 ? 0 : (from - l->head_words) % l->period);
    uintptr_t low = bitmap[from / WORD_BITS] >> from % WORD_BITS;
    uintptr_t high = bitmap[from / WORD_BITS + 1] << 1 << (WORD_BITS - 1 - from % WORD_BITS);
    return (low | high) & low_bits(min_size(count, WINDOW));
}

/* The plan for a whole cell. */
uintptr_t tnr_layout_plan(const layout *l, size_t words);
