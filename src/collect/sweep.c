#include "collect/sweep.h"

#include "heap/cards.h"
#include "heap/spans.h"

/* A lane counts up to the number of vectors in a span, which must fit a byte. */
typedef uint8_t mark_vector __attribute__((vector_size(16), may_alias));
_Static_assert(MARKS_PER_BLOCK / sizeof(mark_vector) <= UINT8_MAX, "lanes would overflow");

typedef struct {
    uint8_t live; /* the bits of a mark that keep its cell */
    bool poison;
    sweep_result result;
} sweep;

static uint32_t sum_lanes(mark_vector lanes)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof lanes; i++)
        sum += lanes[i];
    return sum;
}

/* Poisons the cells that have just died, and counts down the quarantine of the others. */
static void poison_dead(span *s, uint8_t live)
{
    for (size_t index = 0; index < s->cell_count; index++) {
        uint8_t *mark = &s->marks[index];
        if (*mark & (live | PINNED))
            continue;
        if (is_object(s, index)) {
            memset(cell_start(s, index), POISON, s->cell_size);
            *mark = QUARANTINE_MASK;
        } else if (*mark) {
            *mark -= QUARANTINE_UNIT;
        }
    }
}

static bool all_zero(const mark_vector *marks, size_t count)
{
    mark_vector any = {0};
    for (size_t i = 0; i < count; i++)
        any |= marks[i];
    return sum_lanes(any) == 0;
}

static void sweep_span(sweep *w, span *s)
{
    if (w->poison)
        poison_dead(s, w->live);
    mark_vector *marks = (mark_vector *)s->marks;
    size_t count = divide_up(s->cell_count, sizeof *marks);
    uint32_t old = 0, promoted = 0, occupied = 0;
    if (s->old_count || !all_zero(marks, count)) {
        const uint8_t live_bits = w->live;
        const uint8_t kept_bits = w->poison ? QUARANTINE_MASK : 0;
        mark_vector olds = {0}, promotions = {0}, occupants = {0};
        for (size_t i = 0; i < count; i++) {
            mark_vector before = marks[i];
            mark_vector live = (mark_vector)((before & live_bits) != 0);
            mark_vector held = (mark_vector)((before & PINNED) != 0) & QUARANTINE_UNIT;
            mark_vector after = (live & OLD) | (~live & (held | (before & kept_bits)));
            marks[i] = after;
            olds -= live;
            promotions -= (mark_vector)((before & OLD) == 0) &
                          (mark_vector)((before & (MARKED | FORWARDED)) != 0);
            occupants -= (mark_vector)(after != 0);
        }
        old = sum_lanes(olds);
        promoted = sum_lanes(promotions);
        occupied = sum_lanes(occupants);
    }
    w->result.old_bytes += old * s->cell_size - s->old_count * s->cell_size;
    w->result.survived += promoted * s->cell_size;
    if (promoted && s->kind->moves) {
        w->result.movable_survived += promoted * s->cell_size;
        w->result.movable_homes += s->free_count * s->cell_size;
    }
    s->old_count = old;
    s->free_count = s->cell_count - occupied;
    set_treatment(s, IGNORE);
    tnr_span_file(s);
}

sweep_result tnr_sweep(bool full, bool poison, size_t old_bytes)
{
    sweep w = {full ? MARKED : OLD | MARKED, poison, {.old_bytes = old_bytes}};
    span *in_use = tnr_spans_take_in_use();
    if (full) {
        FOR_EACH_SPAN (s)
            sweep_span(&w, s);
    } else {
        for (span *s = in_use, *next; s; s = next) {
            next = s->next;
            sweep_span(&w, s);
        }
    }
    tnr_cards_reset_dirty();
    return w.result;
}
