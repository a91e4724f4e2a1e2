#include "collect/sweep.h"

#include "collect/compaction.h"
#include "heap/bytes.h"
#include "heap/cards.h"
#include "heap/spans.h"
#include "heap/store_log.h"

/* A lane counts up to the number of vectors in a span, which must fit a byte. */
typedef uint8_t mark_vector __attribute__((vector_size(16), may_alias));
_Static_assert(MARKS_PER_BLOCK / sizeof(mark_vector) <= UINT8_MAX, "lanes would overflow");

enum {
    SPANS_AT_A_TIME = 16
};

static bool poisoning;
static _Atomic size_t old_bytes, shrinkage;
static size_t bytes_without_slots;

/* Guarded by the heap lock. */
static struct {
    size_t next_block, end_block;
    size_t sweepers;
} lazy;

void tnr_sweep_open(bool poison)
{
    poisoning = poison;
    old_bytes = bytes_without_slots = 0;
    lazy = (__typeof__(lazy)){0};
}

size_t tnr_old_bytes(void)
{
    return old_bytes;
}

size_t tnr_shrinkage(void)
{
    return shrinkage;
}

size_t tnr_old_bytes_without_slots(void)
{
    return bytes_without_slots;
}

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

static void forget_dead_hashes(const span *s)
{
    uint32_t *hashes = hashes_of(s);
    for (size_t index = 0; index < s->cell_count; index++)
        if (!(s->marks[index] & OLD) && hashes[index])
            hashes[index] = 0;
}

/* `live_bits` are those of a mark that keep its cell. Returns the change in old bytes. */
static size_t sweep_span(span *s, uint8_t live_bits, sweep_result *result)
{
    if (poisoning)
        poison_dead(s, live_bits);
    mark_vector *marks = (mark_vector *)s->marks;
    size_t count = divide_up(s->cell_count, sizeof *marks);
    uint32_t old = 0, promoted = 0, occupied = 0;
    if (s->old_count || !all_zero(marks, count)) {
        const uint8_t kept_bits = poisoning ? QUARANTINE_MASK : 0;
        /* A minor collection leaves the marks of a concurrent one. */
        const uint8_t kept_if_old = live_bits & OLD ? MARKED : 0;
        mark_vector olds = {0}, promotions = {0}, occupants = {0};
        for (size_t i = 0; i < count; i++) {
            mark_vector before = marks[i];
            mark_vector young = (mark_vector)((before & OLD) == 0);
            mark_vector live = (mark_vector)((before & live_bits) != 0);
            mark_vector held = (mark_vector)((before & PINNED) != 0) & QUARANTINE_UNIT;
            mark_vector after = (live & OLD) | (~young & before & kept_if_old) |
                                (~live & (held | (before & kept_bits)));
            marks[i] = after;
            olds -= live;
            promotions -= young & (mark_vector)((before & (MARKED | FORWARDED)) != 0);
            occupants -= (mark_vector)(after != 0);
        }
        old = sum_lanes(olds);
        promoted = sum_lanes(promotions);
        occupied = sum_lanes(occupants);
    }
    if (s->has_hashes)
        forget_dead_hashes(s);
    result->survived += promoted * s->cell_size;
    if (promoted && s->kind->moves) {
        result->movable_survived += promoted * s->cell_size;
        result->movable_homes += s->free_count * s->cell_size;
    }
    size_t change = old * s->cell_size - s->old_count * s->cell_size;
    s->old_count = old;
    s->free_count = s->cell_count - occupied;
    s->sweep_number = tnr_space.sweep_number;
    return change;
}

static size_t sweep_and_file(span *s, uint8_t live_bits, sweep_result *result)
{
    size_t change = sweep_span(s, live_bits, result);
    set_treatment(tnr_space.treatments, s, IGNORE);
    tnr_span_file(s);
    return change;
}

sweep_result tnr_sweep(bool full)
{
    sweep_result result = {0};
    size_t change = 0;
    span *in_use = tnr_spans_take_in_use();
    if (full) {
        bytes_without_slots = 0;
        FOR_EACH_SPAN (s) {
            change += sweep_and_file(s, MARKED, &result);
            bytes_without_slots += s->plan ? 0 : s->old_count * s->cell_size;
        }
    } else {
        for (span *s = in_use, *next; s; s = next) {
            next = s->next;
            change += sweep_and_file(s, OLD | MARKED, &result);
        }
    }
    shrinkage += excess(old_bytes + result.survived, old_bytes + change);
    old_bytes += change;
    tnr_cards_reset_dirty();
    tnr_store_logs_reset();
    return result;
}

void tnr_mark_all_young(void)
{
    for (span *s = tnr_spans_in_use(); s; s = s->next) {
        mark_vector *marks = (mark_vector *)s->marks;
        size_t whole = s->frontier / sizeof *marks;
        for (size_t i = 0; i < whole; i++)
            marks[i] |= (mark_vector)(marks[i] == 0) & MARKED;
        for (size_t index = whole * sizeof *marks; index < s->frontier; index++)
            if (!s->marks[index])
                s->marks[index] = MARKED;
        /* No stack is read, so any of these may still be held. */
        for (size_t i = 0; i < divide_up(s->cell_count, sizeof *marks); i++)
            marks[i] |= (mark_vector)((marks[i] & QUARANTINE_MASK) != 0) & PINNED;
    }
}

void tnr_rejuvenate(span *s)
{
    for (size_t index = 0; index < s->cell_count; index++)
        s->marks[index] = s->marks[index] & MARKED ? 0 : QUARANTINE_UNIT;
    old_bytes -= s->old_count * s->cell_size;
    s->old_count = 0;
    s->frontier = s->cell_count;
    s->sweep_number = tnr_space.sweep_number;
    tnr_span_use(s);
}

void tnr_discard(span *s, size_t index)
{
    if (s->cell_size <= TNR_LARGE_SIZE) {
        s->marks[index] = QUARANTINE_UNIT;
        return;
    }
    old_bytes -= s->old_count * s->cell_size;
    tnr_large_free(s);
}

void tnr_sweep_begin_lazily(void)
{
    tnr_space.sweep_number++;
    tnr_spans_empty_bins();
    lazy = (__typeof__(lazy)){.end_block = block_count()};
}

/* An unswept span is on no list, so whoever takes it here has it to itself. */
static size_t claim_unswept(span *spans[SPANS_AT_A_TIME])
{
    size_t count = 0;
    while (count < SPANS_AT_A_TIME &&
           (lazy.next_block = find_nonzero(tnr_space.old_blocks, lazy.next_block, lazy.end_block)) <
               lazy.end_block) {
        span *s = tnr_space.blocks[lazy.next_block].head;
        lazy.next_block = first_block(s) + s->block_count;
        if (is_unswept(s))
            spans[count++] = s;
    }
    lazy.sweepers += count != 0;
    return count;
}

bool tnr_sweep_some(void)
{
    span *spans[SPANS_AT_A_TIME];
    take_lock(&tnr_heap_lock);
    size_t count = claim_unswept(spans);
    drop_lock(&tnr_heap_lock);
    if (!count)
        return false;
    size_t change = 0;
    for (size_t i = 0; i < count; i++)
        change += sweep_span(spans[i], MARKED, &(sweep_result){0});
    old_bytes += change;
    take_lock(&tnr_heap_lock);
    for (size_t i = 0; i < count; i++)
        if (!tnr_consider_for_compaction(spans[i]))
            tnr_span_file(spans[i]);
    lazy.sweepers--;
    drop_lock(&tnr_heap_lock);
    return true;
}

bool tnr_sweep_is_done(void)
{
    take_lock(&tnr_heap_lock);
    bool done = lazy.next_block >= lazy.end_block && !lazy.sweepers;
    drop_lock(&tnr_heap_lock);
    return done;
}
