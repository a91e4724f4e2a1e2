#include "collection.h"

#include <tenure/collect.h>

#include "allocate.h"
#include "debug.h"
#include "disclaim.h"
#include "finalizers.h"
#include "heap_size.h"
#include "links.h"
#include "lock.h"
#include "pthreads.h"
#include "roots.h"
#include "settings.h"
#include "thread/world.h"
#include "usage.h"

tracer *layer_tracer;

static void announce(GC_EventType event)
{
    GC_on_collection_event_proc listener = GC_get_on_collection_event();
    if (listener)
        listener(event);
}

static void announce_threads(GC_EventType event)
{
    GC_on_thread_event_proc listener = GC_get_on_thread_event();
    for (const client *c = layer_clients(); listener && c; c = c->next)
        if (c != layer_client)
            listener(event, (void *)c->id);
}

/* The client's functions are called with locks held, which a cancellation would leave so. */
static _Thread_local int cancel_state;

static void begin_calling_back(void)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    GC_alloc_lock();
}

static void end_calling_back(void)
{
    GC_alloc_unlock();
    pthread_setcancelstate(cancel_state, NULL);
}

static bool admit(bool is_routine)
{
    /* The client may be reading hidden pointers, or be inside one of its callbacks. */
    if (layer_holds_lock())
        return false;
    begin_calling_back();
    bool refused =
        GC_dont_gc ||
        (is_routine && (layer_settings.disable_automatic_collection || layer_settings.stop_func()));
    if (refused)
        end_calling_back();
    return !refused;
}

static void dismiss(void)
{
    layer_ask_about_disclaimed();
    end_calling_back();
}

typedef struct {
    thread *self;
    void (*work)(void *);
    void *argument;
    tnr_status status;
} stop_request;

static void work_and_announce(void *argument)
{
    const stop_request *request = argument;
    announce_threads(GC_EVENT_THREAD_SUSPENDED);
    announce(GC_EVENT_POST_STOP_WORLD);
    announce(GC_EVENT_MARK_START);
    layer_count_allocation();
    request->work(request->argument);
    __atomic_fetch_add(&GC_gc_no, 1, __ATOMIC_SEQ_CST);
    layer_count_reclamation();
    announce(GC_EVENT_MARK_END);
    announce(GC_EVENT_PRE_START_WORLD);
}

static void *stop_world(void *argument)
{
    stop_request *request = argument;
    request->status = tnr_world_stop(request->self, work_and_announce, request);
    return NULL;
}

/* A client may take a lock in its start callback, and drop it when it pushes its roots. So each is
 * called just once for a collection, minor or not. */
static tnr_status stop(thread *self, void (*work)(void *), void *argument)
{
    announce(GC_EVENT_START);
    GC_start_callback_proc callback = GC_get_start_callback();
    if (callback)
        callback();
    layer_update_toggles();
    announce(GC_EVENT_PRE_STOP_WORLD);
    stop_request request = {self, work, argument, TNR_OK};
    layer_with_libraries(stop_world, &request);
    announce_threads(GC_EVENT_THREAD_UNSUSPENDED);
    announce(GC_EVENT_POST_START_WORLD);
    announce(GC_EVENT_RECLAIM_START);
    announce(GC_EVENT_RECLAIM_END);
    announce(GC_EVENT_END);
    return request.status;
}

void layer_each_unreached(tracer *t, bool (*is_wanted)(int number),
                          void (*function)(tracer *, char *object))
{
    FOR_EACH_SPAN (s) {
        if (t->view->treatments[first_block(s)] == IGNORE || !is_wanted(kind_in(s)))
            continue;
        for (size_t index = 0; index < s->cell_count; index++)
            if (!is_reached(t->view, s->marks[index]) && is_object(s, index))
                function(t, cell_start(s, index));
    }
}

static size_t uncollectable_bytes;

static void keep(tracer *t, char *object)
{
    uncollectable_bytes += span_at((uintptr_t)object)->cell_size;
    layer_visit(&t->visitor, object);
}

static size_t trace_roots(tracer *first, bool minor)
{
    for (client *c = layer_clients(); c; c = c->next)
        layer_give_up_freed(c);
    size_t counted = uncollectable_bytes;
    uncollectable_bytes = minor ? counted : 0;
    layer_each_unreached(first, is_uncollectable, keep);
    GC_non_gc_bytes += uncollectable_bytes - counted;

    layer_tracer = first;
    size_t bytes = layer_trace_ranges();
    layer_tracer = NULL;
    layer_visit_results(&first->visitor);
    layer_visit_toggles(&first->visitor);
    layer_visit_finalizers(&first->visitor, minor);
    layer_locate_stacks();
    return bytes;
}

static int minors_in_a_row;

static void settle(tracer *first, bool minor)
{
    layer_finish_trace(first);
    layer_protect_disclaimed(first);
    layer_clear_short_links(first->view, minor);
    layer_find_due_finalizers(first, minor);
    layer_clear_long_links(first->view, minor);
    layer_find_disclaimed(first);
    layer_check_heap(first, minor);
    minors_in_a_row = minor ? minors_in_a_row + 1 : 0;
}

/* A client may be waiting for an old object to die. */
static bool wants_full(void)
{
    bool may_wait =
        layer_has_finalizers() || layer_has_links() || layer_has_disclaimers() || GC_find_leak;
    return (may_wait && minors_in_a_row >= GC_full_freq) || layer_finalizers_pile_up();
}

const embedder layer_embedder = {admit,  dismiss,    stop,           trace_roots,
                                 settle, wants_full, layer_heap_size};

static void *collect(void *which)
{
    client *c = layer_client;
    if (tnr_collect(c->self, *(tnr_collection *)which) != TNR_OK)
        return NULL;
    layer_attend_to_finalizers(c);
    return which;
}

static int collect_unless(GC_stop_func should_stop, tnr_collection which)
{
    layer_enter();
    if (layer_holds_lock())
        return false;
    layer_give_way();
    begin_calling_back();
    bool stopped = should_stop && should_stop();
    end_calling_back();
    return !stopped && GC_call_with_gc_active(collect, &which);
}

int GC_try_to_collect(GC_stop_func should_stop)
{
    return collect_unless(should_stop, layer_settings.force_unmap_on_gcollect ? TNR_COLLECT_COMPACT
                                                                              : TNR_COLLECT_FULL);
}

void GC_gcollect(void)
{
    GC_try_to_collect(GC_get_stop_func());
}

void GC_gcollect_and_unmap(void)
{
    collect_unless(NULL, TNR_COLLECT_COMPACT);
}

/* A collection that is due has been run by the allocation that made it so. */
int GC_collect_a_little(void)
{
    layer_attend_to_finalizers(layer_enter());
    return 0;
}

void GC_enable_incremental(void)
{
    layer_enter();
}

int GC_is_incremental_mode(void)
{
    return false;
}

void GC_start_incremental_collection(void)
{
}

int GC_incremental_protection_needs(void)
{
    return GC_PROTECTS_NONE;
}

void GC_disable(void)
{
    WITH_LOCK;
    GC_dont_gc++;
}

void GC_enable(void)
{
    WITH_LOCK;
    GC_dont_gc--;
}

int GC_is_disabled(void)
{
    return GC_dont_gc != 0;
}

int GC_is_marked(const void *object)
{
    cell_place cell = cell_at((uintptr_t)object);
    return cell.span && !layer_is_being_disclaimed(object) &&
           cell.span->marks[cell.index] & (layer_tracer ? layer_tracer->view->mask : OLD);
}

/* Its contents are traced too, since it will be old, and may not be scanned again. */
void GC_set_mark_bit(const void *object)
{
    if (layer_tracer)
        layer_visit(&layer_tracer->visitor, GC_base((void *)object));
}

void GC_clear_mark_bit(const void *object)
{
    cell_place cell = cell_at((uintptr_t)object);
    if (layer_tracer && cell.span)
        cell.span->marks[cell.index] &= (uint8_t)~MARKED;
}
