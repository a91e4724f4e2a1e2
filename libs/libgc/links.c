#include "links.h"

#include "collect/ephemerons.h"
#include "lock.h"
#include "messages.h"
#include "registry.h"
#include "settings.h"
#include "threads.h"

/* From a link to its object. */
static registry short_links, long_links;

/* From an object to its status. */
static registry toggles;

static int add_link(registry *links, void **link, const void *object)
{
    if (!link || (uintptr_t)link % WORD_SIZE)
        layer_abort("a disappearing link must be an aligned address");
    if (GC_find_leak)
        return GC_UNIMPLEMENTED;
    WITH_LOCK;
    registry_entry *earlier = layer_find(links, link);
    if (earlier)
        layer_remove(links, earlier);
    if (!layer_add(links, (registry_entry){link, .data = (void *)object}))
        return GC_NO_MEMORY;
    return earlier ? GC_DUPLICATE : GC_SUCCESS;
}

static int remove_link(registry *links, void **link)
{
    WITH_LOCK;
    registry_entry *entry = layer_find(links, link);
    if (entry)
        layer_remove(links, entry);
    return entry != NULL;
}

static int move_link(registry *links, void **link, void **new_link)
{
    WITH_LOCK;
    const registry_entry *entry = layer_find(links, link);
    if (!entry)
        return GC_NOT_FOUND;
    if (new_link == link)
        return GC_SUCCESS;
    if (layer_find(links, new_link))
        return GC_DUPLICATE;
    int status = add_link(links, new_link, entry->data);
    if (status == GC_SUCCESS)
        remove_link(links, link);
    return status;
}

int GC_general_register_disappearing_link(void **link, const void *object)
{
    return add_link(&short_links, link, object);
}

int GC_register_disappearing_link(void **link)
{
    if (!GC_base(link))
        layer_abort("GC_register_disappearing_link needs a link inside an object");
    return add_link(&short_links, link, GC_base(link));
}

int GC_unregister_disappearing_link(void **link)
{
    return remove_link(&short_links, link);
}

int GC_move_disappearing_link(void **link, void **new_link)
{
    return move_link(&short_links, link, new_link);
}

int GC_register_long_link(void **link, const void *object)
{
    return add_link(&long_links, link, object);
}

int GC_unregister_long_link(void **link)
{
    return remove_link(&long_links, link);
}

int GC_move_long_link(void **link, void **new_link)
{
    return move_link(&long_links, link, new_link);
}

static void clear_links(registry *links, const trace_view *view, bool minor)
{
    FOR_EACH_REGISTERED (link, links, minor) {
        if (!tnr_has_reached(view, (uintptr_t)link->data)) {
            *(void **)link->key = NULL;
            layer_remove(links, link);
        }
    }
}

/* Forgets the entries whose keys are in dead objects. The rest are old from now on. */
static void age(registry *r, const trace_view *view, bool minor)
{
    FOR_EACH_REGISTERED (entry, r, minor)
        if (!tnr_has_reached(view, (uintptr_t)entry->key))
            layer_remove(r, entry);
    r->aged = r->count;
}

void layer_clear_short_links(const trace_view *view, bool minor)
{
    clear_links(&short_links, view, minor);
}

void layer_clear_long_links(const trace_view *view, bool minor)
{
    clear_links(&long_links, view, minor);
    age(&short_links, view, minor);
    age(&long_links, view, minor);
    age(&toggles, view, minor);
}

int GC_toggleref_add(void *object, int is_strong)
{
    WITH_LOCK;
    if (!layer_settings.toggleref_func)
        return GC_SUCCESS;
    registry_entry *entry = layer_find(&toggles, object);
    if (!entry && !(entry = layer_add(&toggles, (registry_entry){.key = object})))
        return GC_NO_MEMORY;
    entry->mode = is_strong ? GC_TOGGLE_REF_STRONG : GC_TOGGLE_REF_WEAK;
    return GC_SUCCESS;
}

void layer_update_toggles(void)
{
    GC_toggleref_func ask = layer_settings.toggleref_func;
    FOR_EACH_REGISTERED (entry, &toggles, false)
        if (ask && (entry->mode = ask(entry->key)) == GC_TOGGLE_REF_DROP)
            layer_remove(&toggles, entry);
}

void layer_visit_toggles(tnr_visitor *visitor)
{
    FOR_EACH_REGISTERED (entry, &toggles, false)
        if (entry->mode == GC_TOGGLE_REF_STRONG)
            layer_visit(visitor, entry->key);
}

void layer_dump_links(void)
{
    FOR_EACH_REGISTERED (link, &short_links, false)
        GC_printf("Disappearing link %p to %p\n", link->key, link->data);
    FOR_EACH_REGISTERED (link, &long_links, false)
        GC_printf("Long link %p to %p\n", link->key, link->data);
}

bool layer_has_links(void)
{
    return short_links.count || long_links.count || toggles.count;
}
