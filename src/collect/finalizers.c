/* A finalizer is a heap object on one of a few lists, so the collector needs no memory for it and a
 * concurrent mark traces the lists like any others. Its reference to the object is raw until the
 * object is found dead. */
#include "collect/finalizers.h"

#include "collect/cycle.h"
#include "collect/ephemerons.h"
#include "platform/error.h"
#include "thread/record.h"

struct tnr_finalizer {
    tnr_finalizer *next;
    void *data;
    void *due_object;
    uintptr_t watched_object;
    _Atomic(tnr_finalizer_function *) function; /* null once it is cancelled or has begun */
};

uintptr_t tnr_finalizer_news;

static tnr_kind finalizer_kind;

/* Threads only add to the first and take from the last, in sections. */
static tnr_finalizer *recent, *aged, *due;

/* A concurrent mark sorts the aged ones into these, so that its last stop need only look at the
 * doubtful: those whose objects it had not reached. */
typedef struct {
    tnr_finalizer *first, *last;
} sorted_list;

static sorted_list safe, doubtful;
static futex_lock sorting_lock; /* taken in slices of the mark */

enum {
    SORTED_AT_A_TIME = 256
};

tnr_status tnr_finalizers_open(void)
{
    const tnr_field references = {0, offsetof(tnr_finalizer, watched_object), TNR_POINTER};
    recent = aged = due = NULL;
    safe = doubtful = (sorted_list){0};
    finalizer_kind = tnr_kind_add(
        &(tnr_kind_spec){"tnr_finalizer", .layout = {.size = sizeof(tnr_finalizer), &references, 1},
                         .mobility = TNR_NEVER_MOVES});
    return finalizer_kind ? TNR_OK : tnr_error();
}

tnr_finalizer *tnr_finalizer_add(tnr_thread *self, void *object, tnr_finalizer_function *function,
                                 void *data)
{
    tnr_finalizer *f = tnr_alloc(self, finalizer_kind);
    if (!f)
        return NULL;
    tnr_atomic_begin(self);
    f->watched_object = (uintptr_t)object;
    f->function = function;
    TNR_STORE(self, f->data, data);
    tnr_finalizer *first = __atomic_load_n(&recent, __ATOMIC_SEQ_CST);
    do
        TNR_STORE(self, f->next, first);
    while (!__atomic_compare_exchange_n(&recent, &first, f, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST));
    tnr_atomic_end(self);
    return f;
}

bool tnr_cancel_finalizer(tnr_thread *self, tnr_finalizer *f)
{
    if (check_caller(self, "cancel a finalizer") != TNR_OK || !f ||
        !atomic_exchange(&f->function, NULL))
        return false;
    f->data = NULL;
    return true;
}

bool tnr_finalizer_take(tnr_thread *self, finalizer_call *call)
{
    for (call->function = NULL; !call->function;) {
        tnr_atomic_begin(self);
        tnr_finalizer *f = __atomic_load_n(&due, __ATOMIC_SEQ_CST);
        while (f &&
               !__atomic_compare_exchange_n(&due, &f, __atomic_load_n(&f->next, __ATOMIC_SEQ_CST),
                                            false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            continue;
        tnr_atomic_end(self);
        if (!f)
            return false;
        call->object = f->due_object;
        call->data = f->data;
        call->function = atomic_exchange(&f->function, NULL);
        f->data = f->due_object = NULL;
        __atomic_store_n(&f->next, NULL, __ATOMIC_SEQ_CST);
    }
    return true;
}

void tnr_visit_finalizers(tnr_visitor *visitor)
{
    tnr_visit(visitor, &recent);
    tnr_visit(visitor, &aged);
    tnr_visit(visitor, &due);
    tnr_visit(visitor, &safe.first);
    tnr_visit(visitor, &doubtful.first);
}

bool tnr_finalizers_are_sorted(void)
{
    return !__atomic_load_n(&aged, __ATOMIC_SEQ_CST);
}

/* The mark is not told of the links that change here. Instead each finalizer that is moved is
 * reached, and the rest of its old list has a root. */
bool tnr_sort_some_finalizers(tracer *t)
{
    if (!try_lock(&sorting_lock))
        return false;
    size_t count = 0;
    for (tnr_finalizer *f; count < SORTED_AT_A_TIME && (f = aged); count++) {
        bool is_safe = f->function && tnr_has_reached(t->view, f->watched_object);
        sorted_list *list = is_safe ? &safe : &doubtful;
        __atomic_store_n(&aged, f->next, __ATOMIC_SEQ_CST);
        __atomic_store_n(&f->next, list->first, __ATOMIC_RELAXED); /* as a client's store is */
        *list = (sorted_list){f, list->last ? list->last : f};
        tnr_visit(&t->visitor, &list->first);
    }
    drop_lock(&sorting_lock);
    return count != 0;
}

static void put_back(sorted_list *list)
{
    if (!list->first)
        return;
    tnr_collector_store(&list->last->next, aged);
    aged = list->first;
    *list = (sorted_list){0};
}

static void prepend(tnr_finalizer **list, tnr_finalizer *f)
{
    tnr_collector_store(&f->next, *list);
    *list = f;
}

/* Takes the cancelled and the due off a list, and returns the link that ends it. */
static tnr_finalizer **sift(tracer *first, tnr_finalizer **link)
{
    for (tnr_finalizer *f; (f = *link);) {
        if (f->function && tnr_has_reached(first->view, f->watched_object)) {
            tnr_visit(&first->visitor, &f->watched_object); /* it may have moved */
            link = &f->next;
            continue;
        }
        tnr_collector_store(link, f->next);
        f->next = NULL;
        if (f->function)
            prepend(&due, f);
    }
    return link;
}

bool tnr_find_due_finalizers(tracer *first, bool only_recent)
{
    const tnr_finalizer *due_before = due;
    if (!only_recent) {
        put_back(&doubtful);
        if (!first->view->of_cycle) /* the mark that sorted them was abandoned */
            put_back(&safe);
        sift(first, &aged);
        put_back(&safe);
    }
    tnr_finalizer **end = sift(first, &recent);
    tnr_collector_store(end, aged);
    aged = recent;
    recent = NULL;
    /* Only now, so that an object with two finalizers is dead for both. */
    for (tnr_finalizer *f = due; f != due_before; f = f->next) {
        tnr_collector_store(&f->due_object, (void *)f->watched_object);
        tnr_visit(&first->visitor, &f->due_object);
    }
    if (due != due_before)
        __atomic_fetch_add(&tnr_finalizer_news, 1, __ATOMIC_SEQ_CST);
    return due != due_before;
}
