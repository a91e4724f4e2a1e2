/* Walking an object's slots through a function pointer, for all but the tracer's inner loop. */
#pragma once

#include "heap/kinds.h"
#include "heap/space.h"

struct tnr_visitor {
    void (*visit)(tnr_visitor *visitor, word *slot, tnr_slot_type type);
};

/* Visits the slots among words [from, to) of a cell, or all if its kind has a callback. */
void tnr_visit_part(tnr_visitor *visitor, const span *s, char *cell, size_t from, size_t to);
