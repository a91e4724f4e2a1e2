#include "disclaim.h"

#include "allocate.h"
#include "collection.h"
#include "finalizers.h"
#include "lock.h"
#include "messages.h"

static struct {
    GC_disclaim_proc procedure;
    bool protects_contents;
} disclaimers[MAX_KINDS];

static bool any_disclaimer;
static work_pile dead;
static char *asked_about;
static _Atomic int finalized_kind;

void GC_register_disclaim_proc(int number, GC_disclaim_proc procedure, int protects_contents)
{
    layer_enter();
    if (!layer_kind_exists(number))
        layer_abort("GC_register_disclaim_proc names a kind that GC_new_kind has not returned");
    WITH_LOCK;
    disclaimers[number].procedure = GC_find_leak ? NULL : procedure;
    disclaimers[number].protects_contents = protects_contents;
    any_disclaimer = true;
}

static bool protects_contents(int number)
{
    return disclaimers[number].procedure && disclaimers[number].protects_contents;
}

static bool is_disclaimed(int number)
{
    return disclaimers[number].procedure != NULL;
}

static void protect_contents(tracer *t, char *object)
{
    layer_reach_contents(t, object, true);
}

/* Without the memory to note it, it is asked about next time. */
static void note_dead(tracer *t, char *object)
{
    if (!tnr_pile_add(&dead, &(work_entry){object, 0}, 1))
        layer_visit(&t->visitor, object);
}

bool layer_has_disclaimers(void)
{
    return any_disclaimer;
}

void layer_protect_disclaimed(tracer *first)
{
    if (!any_disclaimer)
        return;
    layer_each_unreached(first, protects_contents, protect_contents);
    layer_finish_trace(first);
}

void layer_find_disclaimed(tracer *first)
{
    if (!any_disclaimer)
        return;
    layer_each_unreached(first, is_disclaimed, note_dead);
    for (size_t i = 0; i < dead.count; i++)
        layer_visit(&first->visitor, dead.entries[i].address);
    layer_finish_trace(first);
}

void layer_ask_about_disclaimed(void)
{
    while (dead.count) {
        char *object = asked_about = dead.entries[--dead.count].address;
        cell_place cell = cell_at((uintptr_t)object);
        /* An earlier procedure may have freed it. */
        if (cell.span && cell.span->marks[cell.index] & OLD &&
            !disclaimers[kind_in(cell.span)].procedure(object))
            layer_discard(cell.span, cell.index);
    }
    asked_about = NULL;
}

bool layer_is_being_disclaimed(const void *object)
{
    return object == asked_about;
}

/* The closure is in the word before what the client is given. */
static int finalize(void *cell)
{
    const struct GC_finalizer_closure *closure = *(void **)cell;
    if (closure)
        closure->proc((void **)cell + 1, closure->cd);
    return 0;
}

void GC_init_finalized_malloc(void)
{
    layer_enter();
    WITH_LOCK;
    if (finalized_kind)
        return;
    GC_register_displacement(sizeof(void *));
    int number = (int)GC_new_kind_inner(GC_new_free_list(), GC_DS_LENGTH, true, true);
    GC_register_disclaim_proc(number, finalize, true);
    finalized_kind = number;
}

void *GC_finalized_malloc(size_t size, const struct GC_finalizer_closure *closure)
{
    if (!finalized_kind)
        GC_init_finalized_malloc();
    const void **cell =
        GC_generic_malloc(min_size(size, PTRDIFF_MAX) + sizeof *cell, finalized_kind);
    if (!cell)
        return NULL;
    *cell = closure;
    return cell + 1;
}
