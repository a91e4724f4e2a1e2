/* Follows words through a function's registers and stack slots. One that a marker has named is a
 * reference. If it then lives through an exact call that does not list it, it is stale, and using
 * it is a mistake. Listing another word that has lived through such a call is suspect.
 *
 * Where paths meet, a first pass keeps the least suspicion, and what it finds is an error. A second
 * keeps the greatest. That may follow a path that is never taken, so it only warns.
 *
 * A reference that no call of the function lists looks like any other word, and is not found. Nor
 * are the targets of indirect jumps, so nothing is known at the start of those. */
#include <stdio.h>

#include "checks.h"

/* In the order in which two paths are merged. */
typedef enum {
    PLAIN,    /* a constant, the result of arithmetic, or the caller's */
    ANYTHING, /* an argument, a result or a load */
    REFERENCE,
    UNLISTED, /* was anything */
    DERIVED,  /* from a stale one */
    STALE
} suspicion;

enum {
    SLOTS = 112, /* of the frame's words, those that are used first */
    PLACES = REGISTERS + SLOTS,
    NOT_FOLLOWED = PLACES
};

typedef struct {
    uint8_t suspicions[PLACES + 1];
    uint32_t missed_at[PLACES + 1]; /* the call that did not list it, as an offset */
    uint32_t fresh; /* registers that have been set since the last call, and not read */
} state;

typedef struct {
    uintptr_t start;
    state entry;
    bool is_reached, is_pending;
} block;

typedef struct {
    const binary *binary;
    const function *function;
    LIST(block) blocks;
    int64_t slots[SLOTS];
    size_t slot_count;
    findings *found;
    bool *is_reported; /* for each site */
    bool is_sure, reports;
} flow_check;

/* Slots are told apart by their distance from the frame's end, or else from the register. */
static size_t index_of(flow_check *c, place p, const tnr_frame_map *frame)
{
    bool is_frames = p.number == (frame->is_from_frame_pointer ? FRAME_POINTER : STACK_POINTER);
    if (p.type == IN_REGISTER)
        return (size_t)p.number;
    if (p.type == NOWHERE || p.is_indexed || !is_frames || c->function->exposes_frame)
        return NOT_FOLLOWED;
    size_t i = 0;
    while (i < c->slot_count && c->slots[i] != p.offset - frame->size)
        i++;
    if (i == c->slot_count && i < SLOTS)
        c->slots[c->slot_count++] = p.offset - frame->size;
    return REGISTERS + i;
}

static void set(state *s, size_t index, suspicion value, uint32_t missed_at)
{
    s->suspicions[index] = index == NOT_FOLLOWED ? PLAIN : (uint8_t)value;
    s->missed_at[index] = missed_at;
}

static void suspect(flow_check *c, const state *s, size_t index, suspicion least, uintptr_t at,
                    const char *use)
{
    if (!c->reports || s->suspicions[index] < least ||
        (c->is_sure && s->suspicions[index] == UNLISTED))
        return;
    const site *missed = ITEM_AT(c->function->sites, c->function->start + s->missed_at[index]);
    if (c->is_reported[missed - c->function->sites.items])
        return;
    c->is_reported[missed - c->function->sites.items] = true;
    print_place(missed->return_address);
    printf(c->is_sure
               ? ": error: this call does not list a reference that is %s at "
               : ": warning: this call does not list a word that may be a reference, and be %s at ",
           use);
    print_place(at);
    putchar('\n');
    ++*(c->is_sure ? &c->found->errors : &c->found->warnings);
}

static void pass_site(flow_check *c, state *s, const site *passed)
{
    bool is_listed[PLACES + 1] = {0};
    for (size_t i = 0; i < passed->map.slot_count; i++) {
        const tnr_frame_slot *slot = &passed->map.slots[i];
        size_t index = index_of(c,
                                (place){slot->is_in_memory ? IN_MEMORY : IN_REGISTER, slot->number,
                                        .offset = slot->offset},
                                &passed->map);
        if (s->suspicions[index] != DERIVED)
            suspect(c, s, index, UNLISTED, passed->return_address, "listed");
        set(s, index, REFERENCE, 0);
        is_listed[index] = true;
    }
    for (size_t index = 0; index < PLACES; index++)
        if (!is_listed[index] &&
            (s->suspicions[index] == ANYTHING || s->suspicions[index] == REFERENCE))
            set(s, index, s->suspicions[index] == REFERENCE ? STALE : UNLISTED,
                (uint32_t)(passed->return_address - c->function->start));
}

static void pass_call(flow_check *c, state *s, const instruction *step)
{
    for (size_t number = 0; number < REGISTERS; number++)
        if ((ARGUMENT_REGISTERS & s->fresh) >> number & 1)
            suspect(c, s, number, STALE, step->next, "passed");
    const site *passed = ITEM_AT(c->function->sites, step->next);
    if (passed && passed->map.form >= TNR_FRAME_MIXED)
        pass_site(c, s, passed);
    for (size_t number = 0; number < REGISTERS; number++)
        if (!(CALLEE_SAVED >> number & 1))
            set(s, number, number == RESULT_REGISTER ? ANYTHING : PLAIN, 0);
    s->fresh = 0;
}

static void pass_move(flow_check *c, state *s, const instruction *step, const tnr_frame_map *frame)
{
    size_t from = index_of(c, step->from, frame), to = index_of(c, step->to, frame);
    bool in_heap = step->accessed.type == IN_MEMORY && step->accessed.number != STACK_POINTER &&
                   !(step->accessed.number == FRAME_POINTER && frame->is_from_frame_pointer);
    if (in_heap && step->stores)
        suspect(c, s, from, STALE, step->next, "stored");
    /* A pop may only be dropping a word. */
    set(s, to,
        step->stack_change > 0   ? PLAIN
        : in_heap && !step->data ? ANYTHING
                                 : s->suspicions[from],
        s->missed_at[from]);
}

static void pass_arithmetic(flow_check *c, state *s, const instruction *step,
                            const tnr_frame_map *frame)
{
    size_t source = NOT_FOLLOWED;
    /* An index that is made of a stale word may only be using its bits. */
    if (__builtin_popcount(step->read) == 1 && step->accessed.type == NOWHERE)
        source = (size_t)__builtin_ctz(step->read);
    suspicion result = s->suspicions[source] >= DERIVED ? DERIVED : PLAIN;
    for (size_t number = 0; number < REGISTERS; number++)
        if (step->written >> number & 1)
            set(s, number, result, s->missed_at[source]);
    for (place part = step->accessed;
         step->stores && part.offset < step->accessed.offset + (int64_t)step->accessed.size;
         part.offset += WORD)
        set(s, index_of(c, part, frame), PLAIN, 0);
}

static void pass(flow_check *c, state *s, const instruction *step, uintptr_t at)
{
    const tnr_frame_map *frame = &ITEM_UP_TO(c->function->rows, at)->map;
    if (step->accessed.type == IN_MEMORY && step->accessed.number != NO_REGISTER &&
        !step->accessed.is_indexed)
        suspect(c, s, (size_t)step->accessed.number, DERIVED, step->next, "followed");
    s->fresh = (s->fresh & ~step->read) | step->written;
    if (step->flow == CALLS)
        pass_call(c, s, step);
    else if (step->flow == RETURNS && s->fresh >> RESULT_REGISTER & 1)
        suspect(c, s, RESULT_REGISTER, STALE, step->next, "returned");
    else if (step->to.type != NOWHERE)
        pass_move(c, s, step, frame);
    else
        pass_arithmetic(c, s, step, frame);
}

static void flow_into(flow_check *c, const state *s, uintptr_t address)
{
    block *next = ITEM_AT(c->blocks, address);
    if (!next)
        return;
    bool changed = !next->is_reached || next->entry.fresh & ~s->fresh;
    next->entry.fresh = next->is_reached ? next->entry.fresh & s->fresh : s->fresh;
    for (size_t i = 0; i < PLACES; i++) {
        bool prevails = c->is_sure ? s->suspicions[i] < next->entry.suspicions[i]
                                   : s->suspicions[i] > next->entry.suspicions[i];
        if (prevails || !next->is_reached) {
            set(&next->entry, i, s->suspicions[i], s->missed_at[i]);
            changed = true;
        }
    }
    next->is_reached = true;
    next->is_pending |= changed;
}

/* A call that ends a block may be one that never returns, so nothing flows on from it. */
static void pass_block(flow_check *c, block *b)
{
    state s = b->entry;
    b->is_pending = false;
    uintptr_t end = b + 1 < c->blocks.items + c->blocks.count ? b[1].start : c->function->end;
    instruction step;
    bool goes_on = b->is_reached; /* or it may be padding */
    for (uintptr_t at = b->start; at < end && tnr_decode(&c->binary->module.file, at, &step);
         at = step.next) {
        pass(c, &s, &step, at);
        if (step.flow == JUMPS || step.flow == BRANCHES)
            flow_into(c, &s, step.target);
        if (step.flow == JUMPS || step.flow == RETURNS || step.flow == STOPS)
            return;
        goes_on = step.is_padding ? goes_on
                                  : step.flow != CALLS || ITEM_AT(c->function->sites, step.next);
    }
    if (goes_on)
        flow_into(c, &s, end);
}

static void find_blocks(flow_check *c)
{
    const function *f = c->function;
    LIST(uintptr_t) starts = {0};
    need_memory(APPEND(starts, f->start));
    instruction step;
    for (uintptr_t at = f->start; at < f->end && tnr_decode(&c->binary->module.file, at, &step);
         at = step.next) {
        bool stays = step.flow != CALLS && step.target >= f->start && step.target < f->end;
        need_memory((!stays || APPEND(starts, step.target)) &&
                    (step.flow == GOES_ON || step.flow == CALLS || step.flow == BRANCHES ||
                     APPEND(starts, step.next)));
    }
    SORT(starts);
    FOR_EACH_ITEM (start, starts)
        if (*start < f->end && (start == starts.items || *start != start[-1]))
            need_memory(APPEND(c->blocks, (block){.start = *start}));
    free(starts.items);
}

static void settle(flow_check *c)
{
    for (bool any = true; any;) {
        any = false;
        FOR_EACH_ITEM (each, c->blocks) {
            any |= each->is_pending;
            if (each->is_pending)
                pass_block(c, each);
        }
    }
}

static void check_paths(flow_check *c, bool is_sure)
{
    c->is_sure = is_sure;
    c->reports = false;
    FOR_EACH_ITEM (each, c->blocks)
        *each = (block){.start = each->start};
    state entry = {0};
    for (size_t number = 0; number < REGISTERS; number++)
        set(&entry, number, ARGUMENT_REGISTERS >> number & 1 ? ANYTHING : PLAIN, 0);
    flow_into(c, &entry, c->function->start);
    settle(c);
    FOR_EACH_ITEM (each, c->blocks)
        each->is_pending = !each->is_reached;
    settle(c);
    c->reports = true;
    FOR_EACH_ITEM (each, c->blocks)
        pass_block(c, each);
}

void check_for_stale_references(const binary *b, const function *f, findings *found)
{
    if (!f->sites.count || f->is_undecodable)
        return;
    flow_check c = {b, f, .found = found, .is_reported = calloc(f->sites.count, sizeof(bool))};
    need_memory(c.is_reported);
    find_blocks(&c);
    check_paths(&c, true);
    check_paths(&c, false);
    free(c.blocks.items);
    free(c.is_reported);
}
