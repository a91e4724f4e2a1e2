#include "control/held.h"

#include <string.h>

#include "platform/memory.h"

void (*tnr_release_held)(task *self, tnr_held_lock held, uint64_t stamp);

static size_t list_size(task *t)
{
    return (size_t)((char *)public_of(t)->held_limit - (char *)t->held_base);
}

void tnr_held_begin(task *t)
{
    /* The first entry matches no lock, so that a look below the top needs no other test. */
    t->first_held[0] = (tnr_held_lock){t->first_held, 0};
    t->held_base = t->first_held;
    public_of(t)->held_top = t->first_held + 1;
    public_of(t)->held_limit = t->first_held + FIRST_HELD_LOCKS;
}

void tnr_held_end(task *t)
{
    if (t->held_base != t->first_held)
        tnr_memory_unmap(t->held_base, list_size(t));
    tnr_held_begin(t);
    public_of(t)->held_limit = public_of(t)->held_top; /* a stale record must reach the slow path */
}

bool tnr_held_make_room(task *self)
{
    tnr_thread *state = public_of(self);
    if (state->held_top != state->held_limit)
        return true;
    size_t size = list_size(self), larger_size = max_size(2 * size, tnr_page_size());
    char *larger = tnr_memory_map(larger_size);
    if (!larger)
        return false;
    memcpy(larger, self->held_base, size);
    tnr_held_end(self);
    self->held_base = (tnr_held_lock *)larger;
    state->held_top = (tnr_held_lock *)(larger + size);
    state->held_limit = (tnr_held_lock *)(larger + larger_size);
    return true;
}

void tnr_release_locks(task *self, uint64_t stamp)
{
    tnr_thread *state = public_of(self);
    while (state->held_top > self->held_base + 1 && state->held_top[-1].stamp >= stamp) {
        tnr_atomic_begin(state);
        tnr_release_held(self, *--state->held_top, stamp);
        tnr_atomic_end(state);
    }
}

void tnr_forget_stack_locks(task *self)
{
    tnr_thread *state = public_of(self);
    tnr_atomic_begin(state);
    tnr_held_lock *kept = self->held_base + 1;
    for (const tnr_held_lock *held = kept; held < state->held_top; held++)
        if ((char *)held->lock < self->thread.stack.low ||
            (char *)held->lock >= self->thread.stack.high)
            *kept++ = *held;
    state->held_top = kept;
    tnr_atomic_end(state);
}

void tnr_visit_held(tnr_visitor *visitor, const task *t)
{
    for (tnr_held_lock *held = t->held_base + 1; held < t->thread.public.held_top; held++)
        visitor->visit(visitor, (word *)&held->lock, TNR_AMBIGUOUS);
}
