/* Which objects a word of unknown type might refer to. */
#pragma once

#include "heap/space.h"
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
