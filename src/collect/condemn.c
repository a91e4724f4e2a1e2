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
    MIN_SPARSE_SHARE = 16
};

static bool can_move(const span *s)
{
    return s->kind->moves && s->block_count == 1 && s->cell_count > 1;
}

/* Allocators fill the holes of the spans that they take, so only the others are worth emptying. */
static bool is_sparse(const span *s)
{
    return can_move(s) && !s->in_use && s->old_count <= s->cell_count / 2;
}

size_t tnr_sparse_bytes(void)
{
    size_t bytes = 0;
    FOR_EACH_SPAN (s)
        if (is_sparse(s))
            bytes += s->free_count * s->cell_size;
    return bytes;
}

static void pin_target(tnr_visitor *visitor, word *slot, tnr_slot_type type)
{
    (void)visitor;
    cell_place cell = type == TNR_AMBIGUOUS ? ambiguous_target(*slot) : (cell_place){0};
    if (cell.span && cell.span->treatment == EVACUATE)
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
        set_treatment(s, moving && can_move(s) ? EVACUATE : MARK_IN_PLACE);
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

static void condemn_all(unsigned moves)
{
    bool sparse = moves & MOVE_SPARSE &&
                  tnr_sparse_bytes() * MIN_SPARSE_SHARE >= tnr_pool_taken() * BLOCK_SIZE;
    bool young = moves & MOVE_YOUNG && young_are_mostly_exact();
    bool any = false;
    FOR_EACH_SPAN (s) {
        bool mostly_young = s->in_use && s->old_count <= s->cell_count / 2;
        bool moving = can_move(s) &&
                      (moves & MOVE_ALL || (sparse && is_sparse(s)) || (young && mostly_young));
        any |= moving;
        set_treatment(s, moving ? EVACUATE : MARK_IN_PLACE);
        tnr_span_empty_bin(s); /* copies must not go into a condemned span */
    }
    if (any)
        FOR_EACH_SPAN (s)
            pin_from_span(s, 0);
}

void tnr_condemn(bool full, unsigned moves)
{
    if (full)
        condemn_all(moves);
    else
        condemn_young(moves);
}
