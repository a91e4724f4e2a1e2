/* Which objects a word of unknown type might refer to. */
#pragma once

#include "collect/tracer.h"
#include "heap/tagging.h"

/* The cell at an address, if this collection deals with its span. */
static inline cell_place condemned_cell_at(const uint8_t *treatments, uintptr_t address)
{
    size_t block = block_number(address);
    if (block >= block_count() || treatments[block] == IGNORE)
        return (cell_place){0};
    return cell_at(address);
}

/* The object that an ambiguous slot refers to, as a pointer or as a tagged value. Low tags
 * point into the object, so only high ones need removing. */
static inline cell_place ambiguous_target(const uint8_t *treatments, uintptr_t value)
{
    cell_place cell =
        condemned_cell_at(treatments, value & (UINTPTR_MAX >> tnr_value_tagging.high_bits));
    return cell.span && is_object(cell.span, cell.index) ? cell : (cell_place){0};
}

/* Whether a plan is for some words in a row, all ambiguous. */
static inline bool is_all_ambiguous(uintptr_t plan)
{
    uintptr_t filled = plan + (PLAN_FORM_MASK - TNR_AMBIGUOUS);
    return (plan & PLAN_FORM_MASK) == TNR_AMBIGUOUS && !(filled & (filled + 1));
}

/* These two need the world stopped, and a view that is not the concurrent mark's. The first scans
 * such entries while they are on top of the stack, until it has done enough, and returns how many.
 */
size_t tnr_trace_ambiguous(tracer *t, size_t enough);

/* Reaches what a range of words may refer to. Those of a stack may point anywhere in an object. */
void tnr_trace_range(tracer *t, const void *low, const void *high, bool like_stack);
