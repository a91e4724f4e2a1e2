#include "finalizers.h"

#include "collect/ephemerons.h"
#include "heap/spans.h"
#include "heap_size.h"
#include "links.h"
#include "lock.h"
#include "registry.h"
#include "settings.h"

/* Which of a dead object's references hold back the finalizers of others. */
typedef enum {
    ALL_REFERENCES,
    ALL_BUT_TO_ITSELF,
    NO_REFERENCES,
    WHEN_UNREACHABLE /* all; and it waits in turn for every finalizer that could reach it */
} ordering;

enum {
    FEW_FINALIZERS = 32,
    FINALIZERS_TO_HURRY = 500
};

static registry registered, due;
static size_t count_after_full;
static atomic_bool any_due;
static GC_word notified_at;

static void set_finalizer(void *object, GC_finalization_proc function, void *data,
                          GC_finalization_proc *old_function, void **old_data, ordering order)
{
    layer_enter();
    WITH_LOCK;
    registry_entry *entry = layer_find(&registered, object);
    const registry_entry old = entry ? *entry : (registry_entry){0};
    if (entry)
        layer_remove(&registered, entry);
    if (function && GC_base(object) && !GC_find_leak &&
        !layer_add(&registered, (registry_entry){object, data, (uintptr_t)function, order, 0}))
        return;
    if (old_function)
        *old_function = (GC_finalization_proc)old.function;
    if (old_data)
        *old_data = old.data;
    /* Such objects tend to hold something scarcer than memory, such as descriptors. */
    size_t recent = registered.count - registered.aged;
    if (recent >= max_size(FINALIZERS_TO_HURRY, registered.aged) &&
        tnr_spans_handed_out() / recent < layer_settings.allocd_bytes_per_finalizer)
        layer_resist_growth();
}

#define REGISTRAR(name, order)                                                \
    void name(void *object, GC_finalization_proc function, void *data,        \
              GC_finalization_proc *old_function, void **old_data)            \
    {                                                                         \
        set_finalizer(object, function, data, old_function, old_data, order); \
    }

REGISTRAR(GC_register_finalizer, ALL_REFERENCES)
REGISTRAR(GC_register_finalizer_ignore_self, ALL_BUT_TO_ITSELF)
REGISTRAR(GC_register_finalizer_no_order, NO_REFERENCES)
REGISTRAR(GC_register_finalizer_unreachable, WHEN_UNREACHABLE)

/* Whatever displacements are valid, since the client's data may be a tagged or interior pointer. */
static void reach(tnr_visitor *visitor, void *address)
{
    layer_visit(visitor, GC_base(address));
}

void layer_visit_finalizers(tnr_visitor *visitor, bool minor)
{
    FOR_EACH_REGISTERED (entry, &registered, minor)
        reach(visitor, entry->data);
    FOR_EACH_REGISTERED (entry, &due, false) {
        reach(visitor, entry->key);
        reach(visitor, entry->data);
    }
}

typedef struct {
    tnr_visitor visitor;
    tnr_visitor *inner;
    uintptr_t ignored, size;
} filter;

static void visit_unless_ignored(tnr_visitor *visitor, word *slot, tnr_slot_type type)
{
    const filter *f = (filter *)visitor;
    if (*slot - f->ignored >= f->size)
        f->inner->visit(f->inner, slot, type);
}

void layer_reach_contents(tracer *t, void *object, bool except_itself)
{
    cell_place cell = cell_at((uintptr_t)object);
    char *start = cell_start(cell.span, cell.index);
    size_t size = cell.span->cell_size;
    filter f = {{visit_unless_ignored}, &t->visitor, (uintptr_t)start, except_itself ? size : 0};
    if (cell.span->plan)
        tnr_visit_part(&f.visitor, cell.span, start, 0, size / WORD_SIZE);
}

static bool is_dead(const tracer *t, const registry_entry *entry)
{
    return !tnr_has_reached(t->view, (uintptr_t)entry->key);
}

/* Without the memory for that, it stays registered until the next collection. */
static void make_due(registry_entry *entry)
{
    if (!layer_add(&due, *entry))
        return;
    if (layer_settings.await_finalize_proc)
        layer_settings.await_finalize_proc(entry->key);
    layer_remove(&registered, entry);
    any_due = true;
}

void layer_find_due_finalizers(tracer *first, bool minor)
{
    FOR_EACH_REGISTERED (entry, &registered, minor)
        if (entry->mode != NO_REFERENCES && is_dead(first, entry))
            layer_reach_contents(first, entry->key, entry->mode == ALL_BUT_TO_ITSELF);
    layer_finish_trace(first);

    size_t first_new = due.count;
    FOR_EACH_REGISTERED (entry, &registered, minor)
        if (entry->mode != WHEN_UNREACHABLE && is_dead(first, entry))
            make_due(entry);
    for (size_t i = first_new; i < due.count; i++)
        reach(&first->visitor, due.entries[i].key);
    layer_finish_trace(first);

    /* Their contents have been reached already. */
    FOR_EACH_REGISTERED (entry, &registered, minor) {
        if (is_dead(first, entry)) {
            reach(&first->visitor, entry->key);
            make_due(entry);
        }
    }
    layer_finish_trace(first);
    registered.aged = registered.count;
    if (!minor)
        count_after_full = registered.count;
}

bool layer_has_finalizers(void)
{
    return registered.count != 0;
}

bool layer_finalizers_pile_up(void)
{
    return registered.aged > count_after_full + count_after_full / 4 + FEW_FINALIZERS;
}

int GC_should_invoke_finalizers(void)
{
    return any_due;
}

static bool take_due(registry_entry *call)
{
    WITH_LOCK;
    bool any = due.count != 0;
    if (any) {
        *call = due.entries[due.count - 1];
        layer_remove(&due, &due.entries[due.count - 1]);
    }
    any_due = due.count != 0;
    return any;
}

int GC_invoke_finalizers(void)
{
    int count = 0;
    if (any_due)
        layer_enter();
    for (registry_entry call; any_due && take_due(&call); count++)
        ((GC_finalization_proc)call.function)(call.key, call.data);
    return count;
}

bool layer_attend_to_finalizers(client *c)
{
    if (!any_due || layer_holds_lock())
        return false;
    if (GC_finalize_on_demand) {
        GC_word collection = GC_get_gc_no();
        GC_finalizer_notifier_proc notifier = GC_get_finalizer_notifier();
        if (notifier &&
            __atomic_exchange_n(&notified_at, collection, __ATOMIC_SEQ_CST) != collection)
            notifier();
        return false;
    }
    /* A finalizer that allocates must not start the others. But it may have jumped out, so that
     * holds only for some collections. */
    if (is_parked(thread_of(c->self)) || GC_get_gc_no() < c->finalizing_until)
        return false;
    /* The wait doubles with the depth, so that stays small. */
    unsigned depth = c->finalizing_depth++;
    c->finalizing_until = GC_get_gc_no() + ((GC_word)2 << min_size(depth, 16));
    int count = GC_invoke_finalizers();
    c->finalizing_until = 0;
    c->finalizing_depth = depth;
    return count != 0;
}

static bool make_all_due(void)
{
    WITH_LOCK;
    FOR_EACH_REGISTERED (entry, &registered, false)
        make_due(entry);
    return any_due;
}

void GC_finalize_all(void)
{
    while (make_all_due())
        GC_invoke_finalizers();
}

void GC_dump_finalization(void)
{
    layer_dump_links();
    FOR_EACH_REGISTERED (entry, &registered, false)
        GC_printf("Finalizable object %p\n", entry->key);
}
