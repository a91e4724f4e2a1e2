/* Starting the runtime for a client of libgc, and forking. */
#include <stdlib.h>
#include <string.h>

#include <tenure/runtime.h>

#include "collect/tracer.h"
#include "collection.h"
#include "heap_size.h"
#include "lock.h"
#include "messages.h"
#include "platform/error.h"
#include "runtime/fork.h"
#include "runtime/options.h"
#include "settings.h"
#include "threads.h"
#include "usage.h"

static atomic_bool started;
static size_t tracers;

/* libgc looks only at whether these are set. */
static bool is_set(const char *name)
{
    return secure_getenv(name) != NULL;
}

static bool is_on(const char *name)
{
    const char *text = secure_getenv(name);
    return text && strcmp(text, "0") != 0;
}

/* Zero if it is not set. libgc goes on after a bad value, so this does too. */
static size_t number_in(const char *name, bool is_size)
{
    const char *text = secure_getenv(name);
    size_t value = 0;
    if (text && *text && (!tnr_parse_number(text, is_size, &value) || value == SIZE_MAX)) {
        tnr_print_line("ignoring %s, which is \"%.80s\" but must be a whole number%s", name, text,
                       is_size ? " of bytes, perhaps with K, M, G or T" : "");
        return 0;
    }
    return value;
}

static void read_variables(void)
{
    GC_dont_gc += is_set("GC_DONT_GC");
    GC_find_leak |= is_set("GC_FIND_LEAK");
    GC_all_interior_pointers |= is_set("GC_ALL_INTERIOR_POINTERS");
    if (is_set("GC_FORCE_UNMAP_ON_GCOLLECT"))
        layer_settings.force_unmap_on_gcollect = is_on("GC_FORCE_UNMAP_ON_GCOLLECT");
    size_t divisor = number_in("GC_FREE_SPACE_DIVISOR", false);
    if (divisor)
        GC_free_space_divisor = divisor;
    size_t limit = number_in("GC_MAXIMUM_HEAP_SIZE", true);
    if (limit)
        GC_set_max_heap_size(limit);
    if (is_on("TENURE_SUMMARY"))
        layer_summarise_at_exit();
}

static size_t wanted_tracers(void)
{
    size_t count = number_in("GC_MARKERS", false);
    count = count ? count : layer_settings.markers;
    return min_size(count ? count : number_in("GC_NPROCS", false), MAX_TRACERS);
}

static void in_child(void)
{
    layer_forget_other_clients();
    layer_forget_waiters();
    GC_alloc_unlock();
}

/* Before any handler of the client's, which may allocate, so that those run outside the locks. Ours
 * come after the runtime's, so that our lock is taken first. */
static __attribute__((constructor)) void watch_forks(void)
{
    if (tnr_watch_forks() != TNR_OK ||
        pthread_atfork(GC_alloc_lock, GC_alloc_unlock, in_child) != 0)
        layer_abort("no memory to watch for forks");
}

static void collect_for_leaks(void)
{
    if (GC_find_leak)
        GC_gcollect();
}

static void start(void)
{
    read_variables();
    tnr_embedder = &layer_embedder;
    /* A client's callbacks may rely on a collection that has begun coming to its end. */
    const tnr_options given = {.tracers = wanted_tracers(),
                               .stop_signal = (size_t)layer_settings.suspend_signal,
                               .stop_timeout_ms = UINT32_MAX,
                               .log = is_set("GC_PRINT_STATS") || is_set("GC_PRINT_VERBOSE_STATS")};
    tnr_options options;
    tnr_thread *self;
    if (tnr_options_resolve(&given, &options) != TNR_OK || tnr_start(&options, &self) != TNR_OK) {
        GC_on_abort(tnr_error_message());
        _Exit(EXIT_FAILURE);
    }
    tracers = options.tracers;
    layer_settings.suspend_signal = (int)options.stop_signal;
    tnr_space.executable = layer_settings.pages_executable;
    /* Neither is in the heap, as the client's copies of them are roots. */
    GC_least_plausible_heap_addr = tnr_space.base - WORD_SIZE;
    GC_greatest_plausible_heap_addr = tnr_space.base + tnr_space.capacity;
    layer_kinds_open();
    layer_adopt_first(self);
    layer_heap_size_open();
    if (atexit(collect_for_leaks) != 0)
        layer_abort("no memory to watch for the exit");
    started = true;
    size_t initial = number_in("GC_INITIAL_HEAP_SIZE", true);
    if (initial && !GC_expand_hp(initial))
        tnr_print_line("ignoring GC_INITIAL_HEAP_SIZE, which is more than the heap may have");
}

void GC_init(void)
{
    if (started)
        return;
    WITH_LOCK;
    if (!started)
        start();
}

int GC_is_init_called(void)
{
    return started;
}

unsigned GC_get_version(void)
{
    return GC_VERSION_MAJOR << 16 | GC_VERSION_MINOR << 8 | GC_VERSION_MICRO;
}

/* Threads always help to trace. From now on they may call the client's mark procedures too. */
void GC_start_mark_threads(void)
{
    GC_init();
    WITH_LOCK;
    GC_parallel = (int)tracers - 1;
}

void GC_allow_register_threads(void)
{
    GC_start_mark_threads();
}

/* The heap stays, as it does in libgc. */
void GC_deinit(void)
{
}

/* Forks are always handled, which leaves these nothing to do. */
void GC_set_handle_fork(int mode)
{
    (void)mode;
}

void GC_atfork_prepare(void)
{
}

void GC_atfork_parent(void)
{
}

void GC_atfork_child(void)
{
}
