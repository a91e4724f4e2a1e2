/* Dead objects are checked along with live ones. That is sound: whatever a dead object refers to is
 * freed no earlier than the object itself. */
#include "collect/verify.h"

#include <stdio.h>

#include <tenure/collect.h>

#include "collect/background.h"
#include "collect/finalizers.h"
#include "collect/root_set.h"
#include "collect/stores.h"
#include "collect/sweep.h"
#include "heap/allocator.h"
#include "heap/bytes.h"
#include "heap/cards.h"
#include "heap/tagging.h"
#include "platform/error.h"
#include "roots/address_map.h"
#include "roots/fibers.h"
#include "roots/roots.h"
#include "thread/world.h"

typedef struct {
    tnr_visitor visitor;
    const span *span; /* of the object being checked; null for roots */
    const char *cell;
    bool old;
    tnr_status status;
} verifier;

typedef struct {
    stack_reader reader;
    uintptr_t slot, value;
    bool holds_slot, holds_value;
} store_search;

static address_map logged;

static void match_store(stack_reader *reader, uintptr_t value)
{
    store_search *search = (store_search *)reader;
    search->holds_slot |= value == search->slot;
    search->holds_value |= value == search->value;
}

static bool has_no_such_store(void *wanted, thread *t)
{
    store_search search = *(store_search *)wanted;
    if (!t->is_fiber && (t->parking.context || t->running->unexpected_depth))
        tnr_scan_thread(t, &search.reader);
    else if (t->is_fiber && t->unexpected_depth)
        tnr_scan_suspended(t, &search.reader);
    return !search.holds_slot || !search.holds_value;
}

/* A thread that was stopped between a store and its card holds both the slot and the value. Only a
 * signal stops one there. */
static bool store_is_under_way(const word *slot)
{
    store_search wanted = {
        .reader.read_word = match_store, .slot = (uintptr_t)slot, .value = *slot};
    for (thread *t = tnr_world_threads(); t; t = t->next)
        if (!has_no_such_store(&wanted, t))
            return true;
    return !tnr_each_fiber(true, has_no_such_store, &wanted);
}

static bool is_dirty(const void *address)
{
    return *card_at(address) && tnr_space.dirty_blocks[block_number((uintptr_t)address)];
}

static void note_logged(void *unused, const void *slot)
{
    (void)unused;
    if (!tnr_map_insert(&logged, (uintptr_t)slot))
        remember_store(slot);
}

static bool is_remembered(const verifier *v, const word *slot)
{
    return v->span->kind->always_dirty || (span_at((uintptr_t)slot) && is_dirty(slot)) ||
           tnr_map_find(&logged, (uintptr_t)slot) || store_is_under_way(slot);
}

static void report(verifier *v, const char *fault, const word *slot, const char *target)
{
    char place[160];
    if (v->span)
        snprintf(place, sizeof place, "offset %td of the %s %s at %p", (const char *)slot - v->cell,
                 v->old ? "old" : "young", v->span->kind->name, (const void *)v->cell);
    else
        snprintf(place, sizeof place, "the root at %p", (const void *)slot);
    v->status = tnr_fail(TNR_CORRUPT, "%s: %s holds %p, %s", fault, place, (void *)*slot, target);
}

/* Right after a concurrent mark, this makes the verifier a second mark: it finds any reference from
 * a marked object or a root to one that was missed. */
static bool is_live(const span *s, size_t index)
{
    return is_object(s, index) && (!is_unswept(s) || s->marks[index] & MARKED);
}

static void check_slot(tnr_visitor *visitor, word *slot, tnr_slot_type type)
{
    verifier *v = (verifier *)visitor;
    if (v->status != TNR_OK || type == TNR_AMBIGUOUS)
        return;
    if (type == TNR_POINTER && *slot == EACH_BYTE(POISON)) {
        report(v, "bad reference", slot, "which was read from a freed or moved object");
        return;
    }
    uintptr_t address = slot_address(type, *slot);
    if (address - (uintptr_t)tnr_space.base >= tnr_space.capacity)
        return;
    cell_place target = cell_at(address);
    char what[128];
    if (!target.span) {
        report(v, "bad reference", slot, "which is free memory");
    } else if (!is_live(target.span, target.index)) {
        snprintf(what, sizeof what, "a %s that has been freed or moved", target.span->kind->name);
        report(v, "bad reference", slot, what);
    } else if (v->old && !(target.span->marks[target.index] & OLD) && !is_remembered(v, slot)) {
        snprintf(what, sizeof what, "a young %s, stored without tnr_store",
                 target.span->kind->name);
        report(v, "missed barrier", slot, what);
    }
}

static void check_object(verifier *v, const span *s, size_t index)
{
    char *cell = cell_start(s, index);
    *v = (verifier){{check_slot}, s, cell, s->marks[index] & OLD, TNR_OK};
    const layout *l = layout_of(s->kind, cell);
    if (!l || l->head_words * WORD_SIZE > s->cell_size)
        v->status = tnr_fail(TNR_CORRUPT, "bad header: the %s at %p names layout %zu, which %s",
                             s->kind->name, (void *)cell, layout_number(s->kind, cell),
                             l ? "is larger than the object" : "its kind does not have");
    else if (s->plan)
        tnr_visit_part(&v->visitor, s, cell, 0, s->cell_size / WORD_SIZE);
}

typedef struct {
    stack_reader reader;
    verifier *verifier;
} frame_check;

static void check_frame_slot(stack_reader *reader, word *slot, tnr_slot_type type)
{
    verifier *v = ((frame_check *)reader)->verifier;
    if (v->status != TNR_OK)
        return;
    check_slot(&v->visitor, slot, type);
    if (v->status != TNR_OK)
        tnr_fail(
            v->status,
            "%s; that is a variable of an exact frame, which an earlier call may not have listed",
            tnr_error_message());
}

static bool check_fiber(void *visitor, thread *t)
{
    tnr_upper_roots.visit_record(visitor, t, false);
    return true;
}

tnr_status tnr_verify_stopped(void)
{
    tnr_gather_stores(false);
    tnr_allocators_settle(false);
    tnr_each_logged_slot(note_logged, NULL);
    verifier v = {.visitor = {check_slot}};
    tnr_visit_ranges(&v.visitor, false);
    tnr_each_fiber(false, check_fiber, &v.visitor);
    if (tnr_frames)
        tnr_walk_stacks(&(frame_check){{.read_slot = check_frame_slot}, &v}.reader, true);
    tnr_visit_handles(&v.visitor, false);
    tnr_visit_finalizers(&v.visitor);
    FOR_EACH_SPAN (s)
        for (size_t index = 0; index < s->cell_count && v.status == TNR_OK; index++)
            if (is_live(s, index))
                check_object(&v, s, index);
    tnr_map_clear(&logged);
    return v.status;
}

static void verify_into(void *status)
{
    take_lock(&tnr_background_lock);
    *(tnr_status *)status = tnr_verify_stopped();
    drop_lock(&tnr_background_lock);
}

static tnr_status stop_and_verify(thread *self, void *unused)
{
    (void)unused;
    tnr_status verdict = TNR_OK;
    tnr_status status = tnr_world_stop(self, verify_into, &verdict);
    return status != TNR_OK ? status : verdict;
}

tnr_status tnr_verify(tnr_thread *self)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "verify the heap");
    return status != TNR_OK ? status : tnr_with_world_lock(thread_of(self), stop_and_verify, NULL);
}
