/* Starting the floors in order, and taking them down in reverse. */
#include <tenure/runtime.h>

#include "collect/background.h"
#include "collect/collector.h"
#include "collect/work.h"
#include "control/bindings.h"
#include "control/delivery.h"
#include "control/exhaustion.h"
#include "control/finalization.h"
#include "control/host_signals.h"
#include "control/interruptible.h"
#include "control/lifecycle.h"
#include "control/timers.h"
#include "control/traps.h"
#include "control/wait.h"
#include "fiber/scheduler.h"
#include "heap/pool.h"
#include "heap/tagging.h"
#include "platform/error.h"
#include "platform/machine.h"
#include "roots/roots.h"
#include "runtime/fork.h"
#include "runtime/options.h"
#include "sync/channel.h"
#include "sync/locks.h"
#include "thread/world.h"

static atomic_bool started;

/* Each of these may be called on a part that was never opened. */
static void close_heap(void)
{
    tnr_scheduler_close();
    tnr_threads_free();
    tnr_bindings_close();
    tnr_collector_close();
    tnr_walks_close();
    tnr_pins_close();
    tnr_handles_close();
    tnr_ranges_close();
    tnr_allocators_close();
    tnr_spans_close();
    tnr_kinds_close();
    tnr_pool_close();
    tnr_space_close();
}

static tnr_status open_heap(const tnr_options *options)
{
    /* The rest is for the heap's tables, for stacks and for malloc. */
    uint64_t share = options->max_heap ? options->max_heap : tnr_available_memory() / 5 * 4;
    size_t limit = share < SIZE_MAX / 2 ? (size_t)share : SIZE_MAX / 2;
    tnr_finalization_open(options->finalize_on_demand);
    tnr_status status = tnr_tagging_set(&options->tagging);
    if (status == TNR_OK)
        status = tnr_space_open(limit, options->max_heap);
    if (status == TNR_OK)
        status = tnr_pool_open(limit, options->max_heap
                                          ? "max_heap"
                                          : "the memory of the machine or its control group");
    if (status == TNR_OK)
        status = tnr_kinds_open(options->never_move);
    if (status == TNR_OK)
        status = tnr_collector_open(options);
    if (status == TNR_OK)
        status = tnr_bindings_open();
    if (status == TNR_OK)
        status = tnr_channels_open();
    return status;
}

static tnr_status open_threads(const tnr_options *options, tnr_thread **self)
{
    tnr_thread_hooks = (thread_hooks){
        tnr_work_assist,      tnr_collect_if_owed,  tnr_interrupt_return, tnr_interrupt_context,
        tnr_raise_exhaustion, tnr_await_finalizers, .wake = tnr_wake};
    tnr_upper_roots = (upper_roots){tnr_visit_task, .visit_others = tnr_visit_signal_data};
    tnr_scheduler_open(options);
    tnr_locks_open();
    tnr_status status = tnr_watch_forks();
    if (status == TNR_OK)
        status = tnr_world_open(&(world_settings){(int)options->stop_signal,
                                                  options->stop_timeout_ms * TNR_MILLISECOND});
    if (status != TNR_OK)
        return status;
    status = tnr_threads_open(
        &(tnr_thread){.cards = tnr_space.cards, .card_mask = tnr_space.card_mask}, self);
    if (status != TNR_OK)
        tnr_world_close();
    return status;
}

tnr_status tnr_start(const tnr_options *given, tnr_thread **self)
{
    if (!self)
        return tnr_fail(TNR_INVALID, "tnr_start needs a place for the thread's record");
    if (atomic_exchange(&started, true))
        return tnr_fail(TNR_WRONG_STATE, "the runtime has been started already");
    *self = NULL;
    tnr_options options;
    tnr_status status = tnr_options_resolve(given, &options);
    if (status == TNR_OK)
        status = open_heap(&options);
    if (status == TNR_OK)
        status = open_threads(&options, self);
    if (status != TNR_OK) {
        close_heap();
        atomic_store(&started, false);
    }
    return status;
}

tnr_status tnr_shutdown(tnr_thread *self)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "shut down");
    if (status == TNR_OK)
        status = tnr_threads_close(task_of(self));
    if (status != TNR_OK)
        return status;
    tnr_background_close();
    tnr_host_signals_close();
    tnr_timers_close();
    tnr_traps_close();
    tnr_interruptible_close();
    tnr_world_close();
    close_heap();
    atomic_store(&started, false);
    return TNR_OK;
}
