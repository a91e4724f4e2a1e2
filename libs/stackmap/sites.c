/* A marker says where a reference is some instructions after the call. Following the moves in
 * between gives where that word was when the call returned. Anything else that is written becomes
 * unknown, and a reference that comes from such a place makes the site inexact. */
#include "sites.h"

enum {
    MOST_INSTRUCTIONS = 40 * MOST_REFERENCES,
    MOST_STORES = 8 * MOST_REFERENCES
};

typedef struct {
    place at, origin;
} store;

/* Stack addresses are relative to the pointers as they were at the return. */
typedef struct {
    const tnr_frame_map *frame;
    place origins[REGISTERS];
    int64_t stack_change;
    size_t store_count;
    store stores[MOST_STORES];
    uint64_t found; /* a bit for each reference */
} tracking;

static const place unknown = {NOWHERE, .number = NO_REGISTER};

static place on_stack(const tracking *t, place p)
{
    if (p.type != IN_MEMORY || (p.number != STACK_POINTER &&
                                !(p.number == FRAME_POINTER && t->frame->is_from_frame_pointer)))
        return unknown;
    p.offset += p.number == STACK_POINTER ? t->stack_change : 0;
    return p;
}

static place origin_of(const tracking *t, place p)
{
    if (p.type == IN_REGISTER)
        return t->origins[p.number];
    p = p.is_indexed ? unknown : on_stack(t, p);
    for (size_t i = t->store_count; p.type != NOWHERE && i-- > 0;) {
        place at = t->stores[i].at;
        if (at.is_indexed || (at.number == p.number && at.offset < p.offset + WORD &&
                              p.offset < at.offset + (int64_t)at.size))
            return !at.is_indexed && at.offset == p.offset ? t->stores[i].origin : unknown;
    }
    return p;
}

/* False if it loses track. */
static bool follow(tracking *t, const instruction *step)
{
    place moved = step->to.type == NOWHERE ? unknown : origin_of(t, step->from);
    place stored = step->stores ? on_stack(t, step->accessed) : unknown;
    uint32_t pointers = 1U << STACK_POINTER | (uint32_t)t->frame->is_from_frame_pointer
                                                  << FRAME_POINTER;
    if (step->written & pointers || t->store_count == MOST_STORES)
        return false;
    if (stored.type != NOWHERE)
        t->stores[t->store_count++] = (store){stored, moved};
    for (int number = 0; number < REGISTERS; number++)
        if (step->written >> number & 1)
            t->origins[number] = moved;
    t->stack_change += step->stack_change;
    return true;
}

static bool is_saved(const tnr_frame_map *frame, int number)
{
    for (size_t i = 0; i < frame->saved_count; i++)
        if (frame->saved[i].number == number)
            return true;
    return false;
}

static void note_reference(tracking *t, const marker *m, site_reading *reading)
{
    /* Where copies of a call share their last markers, the first to be seen is this copy's. */
    if (m->index >= MOST_REFERENCES || t->found >> m->index & 1)
        return;
    t->found |= UINT64_C(1) << m->index;
    place origin = origin_of(t, tnr_parse_place(m->operand));
    if (origin.type == NOWHERE ||
        (origin.type == IN_REGISTER && !is_saved(t->frame, origin.number)))
        reading->flaw = "a reference is not in a saved register or a slot of the frame: is it a "
                        "local variable?";
    reading->slots[m->index] = (tnr_frame_slot){m->type, (uint8_t)origin.number,
                                                origin.type == IN_MEMORY, (int32_t)origin.offset};
}

void tnr_read_site(const image *file, const marker_list *markers, uintptr_t return_address,
                   const tnr_frame_map *frame, site_reading *reading)
{
    tracking t;
    t.frame = frame;
    t.stack_change = 0;
    t.store_count = t.found = 0;
    for (int number = 0; number < REGISTERS; number++)
        t.origins[number] = (place){IN_REGISTER, number, .size = WORD};
    reading->last = NULL;
    reading->flaw = NULL;
    uintptr_t at = return_address;
    for (size_t steps = 0; steps < MOST_INSTRUCTIONS; steps++) {
        for (size_t i = COUNT_BELOW(*markers, at);
             i < markers->count && markers->items[i].address == at; i++)
            if (markers->items[i].type == TNR_RAW)
                reading->last = &markers->items[i];
            else
                note_reference(&t, &markers->items[i], reading);
        instruction step;
        if (reading->last || !tnr_decode(file, at, &step) ||
            !(step.flow == GOES_ON || (step.flow == JUMPS && step.target)) || !follow(&t, &step))
            break;
        at = step.flow == JUMPS ? step.target : step.next;
    }
    if (reading->last && (reading->last->index > MOST_REFERENCES ||
                          t.found != (UINT64_C(1) << reading->last->index) - 1))
        reading->flaw = "its markers do not match its count of references";
}
