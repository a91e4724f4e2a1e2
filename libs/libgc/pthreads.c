/* What libgc's headers put in the place of pthread_create and its kin. */
#include <dlfcn.h>

#include "lock.h"
#include "platform/futex.h"
#include "pthreads.h"
#include "registry.h"
#include "settings.h"
#include "threads.h"

/* From each thread that may still be joined to its result. `mode` tells apart threads that have had
 * the same id. */
static registry results;

typedef struct {
    void *(*function)(void *);
    void *argument;
    bool joinable;
    _Atomic uint32_t begun;
} launch;

void layer_visit_results(tnr_visitor *visitor)
{
    FOR_EACH_REGISTERED (entry, &results, false)
        layer_visit(visitor, entry->data);
}

static void expect_result(void)
{
    static uint32_t count; /* even, so that no number is zero */
    WITH_LOCK;
    registry_entry *earlier = layer_find(&results, (void *)pthread_self());
    if (earlier)
        layer_remove(&results, earlier);
    if (!layer_add(&results, (registry_entry){(void *)pthread_self(), .mode = (count += 2) + 1}))
        GC_abort_on_oom();
}

static void *keep_result(void *result)
{
    WITH_LOCK;
    registry_entry *entry = layer_find(&results, (void *)pthread_self());
    if (entry)
        entry->data = result;
    return result;
}

static void *run(void *argument)
{
    launch *l = argument;
    layer_enter()->is_registered = true;
    if (l->joinable)
        expect_result();
    void *(*function)(void *) = l->function;
    argument = l->argument;
    /* If the creator has returned by the wake-up, that is one for no reason, which futexes allow.
     */
    l->begun = true;
    tnr_futex_wake(&l->begun, 1);
    return keep_result(function(argument));
}

int GC_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *),
                      void *argument)
{
    layer_enter();
    GC_start_mark_threads();
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes)
        pthread_attr_getdetachstate(attributes, &state);
    launch l = {function, argument, state == PTHREAD_CREATE_JOINABLE, false};
    int error = pthread_create(id, attributes, run, &l);
    while (!error && !l.begun)
        tnr_futex_wait(&l.begun, false, TNR_FOREVER);
    return error;
}

static uint32_t number_of(pthread_t id)
{
    WITH_LOCK;
    const registry_entry *entry = layer_find(&results, (void *)id);
    return entry ? entry->mode : 0;
}

static void forget_result(pthread_t id, uint32_t number)
{
    WITH_LOCK;
    if (number && number_of(id) == number)
        layer_remove(&results, layer_find(&results, (void *)id));
}

int GC_pthread_join(pthread_t id, void **result)
{
    /* With the number in hand before the id can be used again. */
    uint32_t number = number_of(id);
    int error = pthread_join(id, result);
    if (!error)
        forget_result(id, number);
    return error;
}

int GC_pthread_detach(pthread_t id)
{
    uint32_t number = number_of(id);
    int error = pthread_detach(id);
    if (!error)
        forget_result(id, number);
    return error;
}

void GC_pthread_exit(void *result)
{
    pthread_exit(keep_result(result));
}

int GC_pthread_cancel(pthread_t id)
{
    return pthread_cancel(id);
}

int GC_pthread_sigmask(int how, const sigset_t *set, sigset_t *earlier)
{
    sigset_t allowed;
    if (set && how != SIG_UNBLOCK) {
        allowed = *set;
        sigdelset(&allowed, layer_settings.suspend_signal);
        sigdelset(&allowed, layer_settings.thr_restart_signal);
        set = &allowed;
    }
    return pthread_sigmask(how, set, earlier);
}

/* A collection holds the loader's lock, so it needs no warning of this. */
void *GC_dlopen(const char *path, int mode)
{
    return dlopen(path, mode);
}
