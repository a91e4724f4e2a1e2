#include "collect/tracer.h"

#include <string.h>

#include "platform/memory.h"

bool tnr_pile_add(work_pile *pile, const work_entry *entries, size_t count)
{
    if (pile->count + count > pile->capacity) {
        size_t capacity = max_size(2 * pile->capacity, STACK_ENTRIES);
        work_entry *larger = tnr_memory_grow(pile->entries, pile->capacity * sizeof *entries,
                                             capacity * sizeof *entries);
        if (!larger)
            return false;
        pile->entries = larger;
        pile->capacity = capacity;
    }
    if (count)
        memcpy(pile->entries + pile->count, entries, count * sizeof *entries);
    pile->count += count;
    return true;
}

void tnr_pile_take(work_pile *pile, work_entry *entries, size_t count)
{
    pile->count -= count;
    if (count)
        memcpy(entries, pile->entries + pile->count, count * sizeof *entries);
}

void tnr_pile_clear(work_pile *pile, size_t kept)
{
    pile->count = 0;
    pile->dropped = false;
    if (pile->capacity * sizeof(work_entry) <= kept)
        return;
    tnr_memory_unmap(pile->entries, pile->capacity * sizeof(work_entry));
    pile->entries = NULL;
    pile->capacity = 0;
}

tracer *tnr_tracer_claim(tracer *tracers, size_t count)
{
    for (tracer *t = tracers; t < tracers + count; t++)
        if (!atomic_load(&t->taken) && !atomic_exchange(&t->taken, true))
            return t;
    return NULL;
}

void tnr_tracer_unload(tracer *t, size_t count, bool must)
{
    if (!tnr_pile_add(t->pile, t->stack, count)) {
        if (!must)
            return;
        t->pile->dropped = true;
    }
    memmove(t->stack, t->stack + count, (depth_of(t) - count) * sizeof(work_entry));
    t->top -= count;
}

void tnr_tracer_spill(tracer *t)
{
    take_lock(&t->pile->lock);
    tnr_tracer_unload(t, depth_of(t) / 2, true);
    drop_lock(&t->pile->lock);
}
