#include "heap/slots.h"

void tnr_visit(tnr_visitor *visitor, void *pointer_slot)
{
    visitor->visit(visitor, pointer_slot, TNR_POINTER);
}

void tnr_visit_value(tnr_visitor *visitor, tnr_value *slot)
{
    visitor->visit(visitor, slot, TNR_VALUE);
}

void tnr_visit_part(tnr_visitor *visitor, const span *s, char *cell, size_t from, size_t to)
{
    const kind *k = s->kind;
    if (k->trace) {
        k->trace(visitor, cell, s->cell_size, k->trace_data);
        return;
    }
    const layout *l = layout_of(k, cell);
    for (; l && from < to; from += WINDOW)
        for (tnr_slot_type type = TNR_POINTER; type <= TNR_AMBIGUOUS; type++)
            for (uintptr_t bits = layout_window(l, type, from, to - from); bits; bits &= bits - 1)
                visitor->visit(visitor, (word *)cell + from + lowest_bit(bits), type);
}
