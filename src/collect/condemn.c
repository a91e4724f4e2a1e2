#include "collect/condemn.h"

#include "collect/ambiguous.h"
#include "heap/cards.h"
#include "heap/pool.h"
#include "heap/slots.h"
#include "heap/spans.h"

enum {
    /* Moving needs a pass over all ambiguous cells, dead ones too. A minor collection does without
     * if they are in more than one in this many of its spans. */
    MAX_AMBIGUOUS_SHARE = 8,
    /* A full collection compacts if that frees one part in this many of the heap. */
    MIN_SPARSE_SHARE = 16,
    MIN_SPARSE_SPANS = 4
};

/* Allocators fill the holes of the spans that they take, so only the others are worth emptying. */
static bool is_half_empty(const span *s)
{
    return can_move(s) && !s->in_use && s->old_count <= s->cell_count / 2;
}

static bin *bin_of(const span *s)
{
    return &s->kind->bins[s->size_class];
}

/* As of the last tnr_sparse_bytes. A few spans would only be copied into as many again. */
static bool is_sparse(const span *s)
{
    return is_half_empty(s) && bin_of(s)->half_empty >= MIN_SPARSE_SPANS;
}

size_t tnr_sparse_bytes(void)
{
    FOR_EACH_SPAN (s)
        bin_of(s)->half_empty = 0;
    FOR_EACH_SPAN (s)
        bin_of(s)->half_empty += is_half_empty(s);
    size_t bytes = 0;
    FOR_EACH_SPAN (s)
        if (is_sparse(s))
            bytes += s->free_count * s->cell_size;
    return bytes;
}

static void pin_target(tnr_visitor *visitor, word *slot, tnr_slot_type type)
{
    (void)visitor;
    cell_place cell =
        type == TNR_AMBIGUOUS ? ambiguous_target(tnr_space.treatments, *slot) : (cell_place){0};
    if (cell.span && tnr_space.treatments[first_block(cell.span)] == EVACUATE)
        cell.span->marks[cell.index] |= PINNED;
}

static void pin_from_part(void *unused, span *s, char *cell, size_t from, size_t to)
{
    (void)unused;
    tnr_visit_part(&(tnr_visitor){pin_target}, s, cell, from, to);
}

/* It is not known yet which ambiguous cells are live, so all of them pin. That keeps nothing alive.
 */
static void pin_from_span(span *s, uint8_t skipped)
{
    for (size_t index = 0; s->kind->has_ambiguous_slots && index < s->cell_count; index++)
        if (is_object(s, index) && !(s->marks[index] & skipped))
            pin_from_part(NULL, s, cell_start(s, index), 0, s->cell_size / WORD_SIZE);
}

static bool young_are_mostly_exact(void)
{
    size_t blocks = 0, ambiguous_blocks = 0;
    for (const span *s = tnr_spans_in_use(); s; s = s->next) {
        blocks += s->block_count;
        ambiguous_blocks += s->kind->has_ambiguous_slots ? s->block_count : 0;
    }
    return ambiguous_blocks * MAX_AMBIGUOUS_SHARE <= blocks;
}

static void condemn_young(unsigned moves)
{
    bool moving = moves & MOVE_ALL || (moves & MOVE_YOUNG && young_are_mostly_exact());
    bool any = false;
    for (span *s = tnr_spans_in_use(); s; s = s->next) {
        any |= moving && can_move(s);
        set_treatment(tnr_space.treatments, s, moving && can_move(s) ? EVACUATE : MARK_IN_PLACE);
    }
    if (!any)
        return;
    for (span *s = tnr_spans_in_use(); s; s = s->next)
        pin_from_span(s, OLD);
    for (size_t block = 0; (block = tnr_next_dirty_block(block)) < block_count(); block++) {
        const span *s = tnr_space.blocks[block].head;
        if (s && s->kind->has_ambiguous_slots)
            tnr_each_dirty_part(block, pin_from_part, NULL);
    }
}

static size_t condemn_all(const collection_plan *plan)
{
    bool all = plan->moves & MOVE_ALL;
    bool sparse = plan->moves & MOVE_SPARSE &&
                  tnr_sparse_bytes() * MIN_SPARSE_SHARE >= tnr_pool_taken() * BLOCK_SIZE;
    bool young = plan->moves & MOVE_YOUNG && young_are_mostly_exact();
    /* A span that is only partly emptied frees nothing, so no more are begun than there is room
     * for. */
    size_t room = min_size(plan->copy_limit, tnr_pool_available(WITH_HALF_RESERVE) * BLOCK_SIZE);
    size_t freed = 0;
    bool any = false;
    FOR_EACH_SPAN (s) {
        size_t old_bytes = s->old_count * s->cell_size;
        bool compacting = sparse && is_sparse(s);
        bool mostly_young = young && s->in_use && s->old_count <= s->cell_count / 2;
        bool moving = can_move(s) && old_bytes <= room && (all || compacting || mostly_young);
        if (moving) {
            any = true;
            room -= old_bytes;
            freed += compacting ? BLOCK_SIZE - old_bytes : 0;
        }
        set_treatment(tnr_space.treatments, s, moving ? EVACUATE : MARK_IN_PLACE);
    }
    tnr_spans_empty_bins(); /* copies must not go into a condemned span */
    if (any)
        FOR_EACH_SPAN (s)
            pin_from_span(s, 0);
    return freed;
}

size_t tnr_condemn(const collection_plan *plan)
{
    if (plan->full)
        return condemn_all(plan);
    condemn_young(plan->moves);
    return 0;
}
