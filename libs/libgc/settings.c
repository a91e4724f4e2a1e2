/* Clients read and write the exported variables directly, so each is read where it is used. */
#include "settings.h"

#include <signal.h>

static void *return_null(size_t size)
{
    (void)size;
    return NULL;
}

static int never_stop(void)
{
    return 0;
}

/* A client calls this from its own function, to have the threads' stacks read. They always are. */
static void push_nothing(void)
{
}

int GC_all_interior_pointers = 1, GC_java_finalization = 1, GC_full_freq = 19;
int GC_dont_expand, GC_dont_gc, GC_dont_precollect, GC_finalize_on_demand, GC_find_leak, GC_no_dls;
int GC_parallel, GC_use_entire_heap;
GC_word GC_free_space_divisor = DEFAULT_DIVISOR, GC_gc_no, GC_max_retries, GC_non_gc_bytes;
unsigned long GC_time_limit = GC_TIME_UNLIMITED;
char *GC_stackbottom;
void *GC_least_plausible_heap_addr, *GC_greatest_plausible_heap_addr;
GC_oom_func GC_oom_fn = return_null;
GC_finalizer_notifier_proc GC_finalizer_notifier;
GC_on_heap_resize_proc GC_on_heap_resize;
GC_push_other_roots_proc GC_push_other_roots = push_nothing;

client_settings layer_settings = {.stop_func = never_stop,
                                  .allocd_bytes_per_finalizer = 10000,
                                  .min_bytes_allocd = 1,
                                  .suspend_signal = SIGPWR,
                                  .thr_restart_signal = SIGXCPU,
                                  .rate = 10,
                                  .max_prior_attempts = 1};

/* A collection reads each setting afresh, and no two depend on each other. */
#define GETTER(name, place)                               \
    __typeof__(place) GC_get_##name(void)                 \
    {                                                     \
        return __atomic_load_n(&place, __ATOMIC_SEQ_CST); \
    }
#define SETTER(name, place, when)                              \
    void GC_set_##name(__typeof__(place) value)                \
    {                                                          \
        if (when)                                              \
            __atomic_store_n(&place, value, __ATOMIC_SEQ_CST); \
    }
#define VARIABLE(name) GETTER(name, GC_##name) SETTER(name, GC_##name, 1)
#define SETTING(name) GETTER(name, layer_settings.name) SETTER(name, layer_settings.name, 1)
#define EARLY_SETTING(name) \
    GETTER(name, layer_settings.name) SETTER(name, layer_settings.name, !GC_is_init_called())

/* clang-format off */
GETTER(gc_no, GC_gc_no)
GETTER(parallel, GC_parallel)
VARIABLE(all_interior_pointers)
VARIABLE(dont_expand)
VARIABLE(dont_precollect)
VARIABLE(finalize_on_demand)
VARIABLE(finalizer_notifier)
VARIABLE(find_leak)
VARIABLE(free_space_divisor)
VARIABLE(full_freq)
VARIABLE(java_finalization)
VARIABLE(max_retries)
VARIABLE(no_dls)
VARIABLE(non_gc_bytes)
VARIABLE(on_heap_resize)
VARIABLE(oom_fn)
VARIABLE(push_other_roots)
VARIABLE(time_limit)
SETTING(allocd_bytes_per_finalizer)
SETTING(await_finalize_proc)
SETTING(disable_automatic_collection)
SETTING(force_unmap_on_gcollect)
SETTING(manual_vdb_allowed)
SETTING(max_prior_attempts)
SETTING(min_bytes_allocd)
SETTING(on_collection_event)
SETTING(on_thread_event)
SETTING(rate)
SETTING(start_callback)
SETTING(stop_func)
SETTING(toggleref_func)
EARLY_SETTING(pages_executable)
EARLY_SETTING(suspend_signal)
EARLY_SETTING(thr_restart_signal)
SETTER(markers_count, layer_settings.markers, 1)
GETTER(abort_func, GC_on_abort)
SETTER(abort_func, GC_on_abort, 1)
/* clang-format on */

void GC_set_time_limit_tv(struct GC_timeval_s limit)
{
    GC_time_limit = limit.tv_ms;
    layer_settings.time_limit_nanoseconds = limit.tv_nsec;
}

struct GC_timeval_s GC_get_time_limit_tv(void)
{
    return (struct GC_timeval_s){GC_time_limit, layer_settings.time_limit_nanoseconds};
}
