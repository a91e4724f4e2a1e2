#include "control/finalization.h"

#include <tenure/signals.h>
#include <tenure/unwind.h>

#include "collect/finalizers.h"
#include "control/lifecycle.h"
#include "control/wait.h"
#include "platform/error.h"
#include "platform/machine.h"
#include "thread/world.h"

/* A finalizer that takes longer may be waiting for the thread that is out of memory. */
#define PATIENCE (500 * TNR_MILLISECOND)
#define TURN (20 * TNR_MILLISECOND) /* for finalizers, before the allocation is tried again */

static struct {
    bool on_demand;
    atomic_bool needed;
    atomic_bool claimed; /* somebody has started the thread, or is doing so */
    atomic_bool dismissed;
    _Atomic(tnr_thread *) thread;
    _Atomic size_t finished; /* calls */
    uintptr_t served;        /* the news when the thread last found none due; a word to wait on */
} finalization;

void tnr_finalization_open(bool on_demand)
{
    finalization = (__typeof__(finalization)){.on_demand = on_demand};
}

/* Called in the runtime. */
static bool run_one(tnr_thread *self)
{
    finalizer_call call;
    if (!tnr_finalizer_take(self, &call))
        return false;
    /* An interrupt that unwound now would lose it. */
    tnr_disable_interrupts(self);
    step_out_of_runtime(thread_of(self));
    call.function(self, call.object, call.data);
    enter_runtime(thread_of(self));
    self->interrupts_disabled--;
    finalization.finished++;
    return true;
}

size_t tnr_run_finalizers(tnr_thread *self)
{
    IN_RUNTIME;
    size_t count = 0;
    if (check_may_wait(self, "run finalizers") == TNR_OK)
        while (run_one(self))
            count++;
    return count;
}

/* In a function of its own, so that no object is left in the frame that waits. */
static NEVER_INLINE void run_until_dismissed(tnr_thread *self)
{
    while (!finalization.dismissed && run_one(self))
        continue;
}

static bool retire_if_deserted(task *self)
{
    if (!tnr_world_is_deserted)
        return false;
    tnr_world_lock(&self->thread);
    bool deserted = tnr_world_is_deserted;
    if (deserted) {
        self->owner = OWNED_BY_ITSELF;
        pthread_detach(pthread_self());
        tnr_finalizer_thread_forget();
    }
    tnr_world_unlock();
    return deserted;
}

static void *serve(tnr_thread *self, void *unused)
{
    tnr_signal_mask(self, UINT64_MAX);
    enter_runtime(thread_of(self));
    for (;;) {
        uintptr_t seen = __atomic_load_n(&tnr_finalizer_news, __ATOMIC_SEQ_CST);
        run_until_dismissed(self);
        tnr_wipe_stack();
        tnr_atomic_begin(self);
        __atomic_store_n(&finalization.served, seen, __ATOMIC_SEQ_CST);
        tnr_wake(&finalization.served, SIZE_MAX);
        tnr_atomic_end(self);
        if (finalization.dismissed || retire_if_deserted(task_of(self)))
            break;
        tnr_wait_and_deliver(task_of(self), &(word_wait){"finalizers to run", &tnr_finalizer_news,
                                                         seen, .deadline = TNR_FOREVER});
    }
    step_out_of_runtime(thread_of(self));
    return unused;
}

bool tnr_await_finalizers(thread *record)
{
    task *self = task_of(record);
    uintptr_t news = __atomic_load_n(&tnr_finalizer_news, __ATOMIC_SEQ_CST), served;
    if (!finalization.claimed || self->is_runtimes || record->system_depth)
        return false;
    size_t finished = finalization.finished;
    uint64_t deadline = tnr_after(PATIENCE);
    enter_runtime(record); /* so that no interrupt ends the wait */
    while ((intptr_t)((served = __atomic_load_n(&finalization.served, __ATOMIC_SEQ_CST)) - news) <
           0) {
        const word_wait turn = {"finalizers", &finalization.served, served,
                                .deadline = tnr_after(TURN)};
        if (tnr_wait_on(self, &turn) == WAIT_TIMED_OUT &&
            (finalization.finished != finished || tnr_now() >= deadline))
            break;
    }
    step_out_of_runtime(record);
    return true;
}

tnr_status tnr_finalizer_thread_start(task *self)
{
    if (finalization.on_demand || !finalization.needed || finalization.claimed ||
        atomic_exchange(&finalization.claimed, true))
        return TNR_OK;
    tnr_thread *started = NULL;
    tnr_status status =
        tnr_spawn(public_of(self), &(tnr_thread_options){.name = "tenure finalizers"}, serve, NULL,
                  true, &started);
    finalization.thread = started;
    finalization.claimed = status == TNR_OK;
    return status;
}

void tnr_finalizer_thread_prompt(void)
{
    __atomic_fetch_add(&tnr_finalizer_news, 1, __ATOMIC_SEQ_CST);
    tnr_wake(&tnr_finalizer_news, SIZE_MAX);
}

void tnr_finalizer_thread_stop(task *self)
{
    if (!finalization.thread)
        return;
    finalization.dismissed = true;
    tnr_world_lock(&self->thread);
    tnr_finalizer_thread_prompt();
    tnr_world_unlock();
    tnr_thread_join(public_of(self), finalization.thread, TNR_FOREVER, NULL);
    tnr_finalizer_thread_forget();
}

void tnr_finalizer_thread_forget(void)
{
    finalization.thread = NULL;
    finalization.claimed = finalization.dismissed = false;
}

tnr_finalizer *tnr_finalize(tnr_thread *self, void *object, tnr_finalizer_function *function,
                            void *data)
{
    IN_RUNTIME;
    if (check_may_wait(self, "register a finalizer") != TNR_OK)
        return NULL;
    if (!function || !tnr_kind_of(object) || tnr_object_start(data) == tnr_object_start(object)) {
        tnr_fail(TNR_INVALID, "a finalizer needs a function, an object in the heap, and data that "
                              "is not that object");
        return NULL;
    }
    if (!finalization.needed)
        finalization.needed = true;
    if (tnr_finalizer_thread_start(task_of(self)) != TNR_OK)
        return NULL;
    return tnr_finalizer_add(self, object, function, data);
}
