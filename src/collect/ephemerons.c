/* Going over the waiting ephemerons until nothing changes would take quadratic time for a chain. So
 * they are put in a table by key, and the keys' spans are WATCHED, which sends the tracer down its
 * slow path: reaching a key there pushes its ephemerons. Each is then looked at a fixed number of
 * times. One thread does that part alone. */
#include "collect/ephemerons.h"

#include <tenure/weak.h>

#include "collect/ambiguous.h"
#include "collect/cycle.h"
#include "collect/root_set.h"
#include "collect/trace.h"
#include "platform/error.h"
#include "roots/address_map.h"
#include "thread/record.h"

#define KEPT_LIST (64 * KB)

struct tnr_weak {
    uintptr_t key, value;
    tnr_weak_queue *queue;
    tnr_weak *next; /* on that queue */
    uintptr_t note;
    uint8_t key_type, value_type;
    bool broken;
};

struct tnr_weak_queue {
    tnr_weak *first;
};

static tnr_kind weak_kind, queue_kind;

static struct {
    bool on;
    address_map keys; /* from a key's cell to the count of entries up to its last wait */
    /* Two entries for each wait: its work, whose address is null once woken; and, as a plan, the
     * number that the table had for the key before. */
    work_pile entries;
} watch;

static void visit_pair(tnr_visitor *visitor, tnr_weak *w)
{
    if (w->key_type != TNR_RAW)
        visitor->visit(visitor, &w->key, w->key_type);
    if (w->value_type != TNR_RAW)
        visitor->visit(visitor, &w->value, w->value_type);
}

static void visit_links(tnr_visitor *visitor, tnr_weak *w)
{
    tnr_visit(visitor, &w->queue);
    tnr_visit(visitor, &w->next);
}

/* For the verifier. The tracer calls tnr_scan_ephemeron instead. */
static void visit_all(tnr_visitor *visitor, void *cell, size_t size, void *data)
{
    (void)size, (void)data;
    visit_links(visitor, cell);
    visit_pair(visitor, cell);
}

tnr_status tnr_ephemerons_open(void)
{
    const tnr_field first = {0, WORD_SIZE, TNR_POINTER};
    weak_kind = tnr_kind_add(&(tnr_kind_spec){"tnr_weak", .layout.size = sizeof(tnr_weak),
                                              .trace = visit_all, .trace_is_pure = true,
                                              .mobility = TNR_NEVER_MOVES});
    queue_kind = tnr_kind_add(
        &(tnr_kind_spec){"tnr_weak_queue", .layout = {.size = sizeof(tnr_weak_queue), &first, 1},
                         .mobility = TNR_NEVER_MOVES});
    if (!weak_kind || !queue_kind)
        return tnr_error();
    tnr_kind_find(weak_kind)->is_ephemeron = true;
    return TNR_OK;
}

void tnr_ephemerons_close(void)
{
    tnr_pile_clear(&watch.entries, 0);
}

bool tnr_has_reached(const trace_view *view, uintptr_t address)
{
    cell_place cell = condemned_cell_at(view->treatments, address);
    uint8_t mark =
        cell.span ? __atomic_load_n(&cell.span->marks[cell.index], __ATOMIC_RELAXED) : FORWARDED;
    return mark & FORWARDED || is_reached(view, mark);
}

static uintptr_t key_address(const tnr_weak *w)
{
    return w->key_type == TNR_RAW ? 0 : slot_address(w->key_type, w->key);
}

static void set_watched(const trace_view *view, const span *s, bool watched)
{
    uint8_t treatment = view->treatments[first_block(s)];
    uint8_t wanted = watched ? treatment | WATCHED : treatment & (uint8_t)~WATCHED;
    if (wanted != treatment)
        set_treatment(view->treatments, s, wanted);
}

static bool watch_key(const trace_view *view, uintptr_t address, work_entry work)
{
    cell_place key = cell_at(address);
    address_entry *entry = tnr_map_insert(&watch.keys, (uintptr_t)cell_start(key.span, key.index));
    if (!entry || !tnr_pile_add(&watch.entries, (work_entry[]){work, {NULL, entry->value}}, 2))
        return false;
    entry->value = watch.entries.count;
    set_watched(view, key.span, true);
    return true;
}

bool tnr_keys_are_watched(void)
{
    return watch.on;
}

bool tnr_await_key(const trace_view *view, uintptr_t key, work_entry work)
{
    if (watch.on)
        return watch_key(view, key, work);
    take_lock(&view->ephemerons->lock);
    bool kept = tnr_pile_add(view->ephemerons, &work, 1);
    drop_lock(&view->ephemerons->lock);
    return kept;
}

static work_entry work_for(char *ephemeron)
{
    return (work_entry){ephemeron, make_plan(PLAN_PART, 1)};
}

static bool is_for_fiber(work_entry work)
{
    return work.address && work.plan != work_for(work.address).plan;
}

void tnr_scan_ephemeron(tracer *t, char *cell)
{
    tnr_weak *w = (tnr_weak *)cell;
    visit_links(&t->visitor, w);
    /* Without the memory to keep it, it is strong for this once. */
    if (tnr_has_reached(t->view, key_address(w)) ||
        !tnr_await_key(t->view, key_address(w), work_for(cell)))
        visit_pair(&t->visitor, w);
}

static void wake(tracer *t, work_entry *work)
{
    if (work->address)
        push_work(t, work->address, work->plan);
    work->address = NULL;
}

void tnr_wake_ephemerons(tracer *t, const char *cell)
{
    const address_entry *key = tnr_map_find(&watch.keys, (uintptr_t)cell);
    for (size_t number = key ? key->value : 0; number;) {
        wake(t, &watch.entries.entries[number - 2]);
        number = watch.entries.entries[number - 1].plan;
    }
    /* The caller may have made room for the rest of a window of slots. */
    if (depth_of(t) > STACK_ENTRIES - WINDOW)
        tnr_tracer_spill(t);
}

size_t tnr_retry_ephemerons(tracer *t, size_t most)
{
    work_pile *kept = t->view->ephemerons;
    take_lock(&kept->lock);
    size_t count = min_size(most, kept->count);
    for (size_t i = 0; i < count; i++) {
        work_entry entry = kept->entries[--kept->count];
        push_work(t, entry.address, entry.plan);
    }
    drop_lock(&kept->lock);
    return count;
}

static void break_ephemeron(tnr_weak *w)
{
    w->key = w->value = 0;
    w->broken = true;
    if (w->queue) {
        tnr_collector_store(&w->next, w->queue->first);
        tnr_collector_store(&w->queue->first, w);
        w->queue = NULL;
    }
}

/* Before any ephemeron breaks or object is finalized, since the fibers' cleanups have yet to run.
 */
static void abandon_fibers(tracer *first)
{
    bool any = false;
    for (size_t i = 0; i < watch.entries.count; i += 2) {
        work_entry *work = &watch.entries.entries[i];
        if (is_for_fiber(*work)) {
            tnr_abandon_if_in_doubt(first->view, *work);
            wake(first, work);
            any = true;
        }
    }
    if (any)
        tnr_trace_finish(first, true);
}

void tnr_settle_ephemerons(tracer *first)
{
    if (!first->view->ephemerons->count)
        return;
    /* Most keys have been reached by now, and the whole team can trace those values. */
    tnr_retry_ephemerons(first, SIZE_MAX);
    tnr_trace_finish(first, false);
    watch.on = true;
    tnr_retry_ephemerons(first, SIZE_MAX);
    tnr_trace_finish(first, true);
    abandon_fibers(first);
    watch.on = false;

    FOR_EACH_ENTRY (key, &watch.keys)
        set_watched(first->view, span_at(key->key), false);
    for (size_t i = 0; i < watch.entries.count; i += 2)
        if (watch.entries.entries[i].address)
            break_ephemeron((tnr_weak *)watch.entries.entries[i].address);
    tnr_map_clear(&watch.keys);
    tnr_pile_clear(&watch.entries, KEPT_LIST);
    tnr_pile_clear(first->view->ephemerons, KEPT_LIST);
}

static bool fits_type(tnr_value value, tnr_slot_type type)
{
    bool untraced = type == TNR_RAW && span_at(value);
    if (untraced)
        tnr_fail(TNR_INVALID, "an ephemeron's value is in the heap, but its value_type is TNR_RAW");
    return !untraced;
}

static bool has_kind(const void *object, tnr_kind wanted)
{
    bool right = tnr_kind_of(object) == wanted;
    if (!right)
        tnr_fail(TNR_INVALID, "%p is not a %s", object, tnr_kind_find(wanted)->name);
    return right;
}

tnr_weak *tnr_ephemeron_new(tnr_thread *self, const tnr_ephemeron_spec *spec)
{
    if (!spec) {
        tnr_fail(TNR_INVALID, "cannot make an ephemeron from a null description");
        return NULL;
    }
    if ((spec->key_type != TNR_POINTER && spec->key_type != TNR_VALUE) ||
        (unsigned)spec->value_type > TNR_VALUE) {
        tnr_fail(TNR_INVALID, "an ephemeron's key_type must be TNR_POINTER or TNR_VALUE, and its "
                              "value_type one of those or TNR_RAW");
        return NULL;
    }
    if (!fits_type(spec->value, spec->value_type) ||
        (spec->queue && !has_kind(spec->queue, queue_kind)))
        return NULL;
    return TNR_NEW(self, weak_kind, tnr_weak, spec->key, spec->value, spec->queue, NULL, spec->note,
                   (uint8_t)spec->key_type, (uint8_t)spec->value_type, false);
}

tnr_weak *tnr_weak_new(tnr_thread *self, const void *object)
{
    return tnr_ephemeron_new(
        self, &(tnr_ephemeron_spec){.key = (tnr_value)object, .key_type = TNR_POINTER});
}

tnr_weak_queue *tnr_weak_queue_new(tnr_thread *self)
{
    return tnr_alloc(self, queue_kind);
}

tnr_value tnr_weak_key(const tnr_weak *weak)
{
    return weak ? *(const volatile uintptr_t *)&weak->key : 0;
}

void *tnr_weak_get(const tnr_weak *weak)
{
    return (void *)tnr_weak_key(weak);
}

tnr_value tnr_weak_value(const tnr_weak *weak)
{
    /* Pairs with the store in tnr_weak_set_value. */
    return weak ? __atomic_load_n(&weak->value, __ATOMIC_ACQUIRE) : 0;
}

uintptr_t tnr_weak_note(const tnr_weak *weak)
{
    return weak ? weak->note : 0;
}

bool tnr_weak_is_broken(const tnr_weak *weak)
{
    return !weak || *(const volatile bool *)&weak->broken;
}

bool tnr_weak_set_value(tnr_thread *self, tnr_weak *weak, tnr_value value)
{
    if (check_caller(self, "set an ephemeron's value") != TNR_OK || !has_kind(weak, weak_kind) ||
        !fits_type(value, weak->value_type))
        return false;
    tnr_atomic_begin(self);
    bool whole = !weak->broken;
    if (whole)
        tnr_store_value(self, &weak->value, value);
    tnr_atomic_end(self);
    return whole;
}

tnr_weak *tnr_weak_queue_pop(tnr_thread *self, tnr_weak_queue *queue)
{
    if (check_caller(self, "take from a weak queue") != TNR_OK || !has_kind(queue, queue_kind))
        return NULL;
    /* Only the collector adds, and not during a section, so what is taken cannot come back under
     * the exchange. */
    tnr_atomic_begin(self);
    tnr_weak *first = __atomic_load_n(&queue->first, __ATOMIC_SEQ_CST), *next = NULL;
    while (first &&
           !__atomic_compare_exchange_n(&queue->first, &first,
                                        next = __atomic_load_n(&first->next, __ATOMIC_SEQ_CST),
                                        false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        continue;
    if (first) {
        tnr_remember(self, &queue->first, (tnr_value)next);
        __atomic_store_n(&first->next, NULL, __ATOMIC_SEQ_CST);
    }
    tnr_atomic_end(self);
    return first;
}
