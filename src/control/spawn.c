/* Threads that the runtime makes. */
#include <errno.h>
#include <string.h>

#include "control/delivery.h"
#include "control/frames.h"
#include "control/lifecycle.h"
#include "control/wait.h"
#include "platform/error.h"
#include "platform/native_thread.h"
#include "platform/sanitizer.h"
#include "roots/fibers.h"
#include "thread/world.h"

enum {
    GATE_SHUT,
    GATE_OPEN,
    GATE_TURNS_AWAY
};

NEVER_INLINE void tnr_run_spawned(task *self, tnr_function *body)
{
    void *argument = self->thread.transfer;
    self->thread.transfer = NULL;
    frame base; /* clearing all of it would be a tenth of a fiber's life */
    base.type = THREAD_FRAME;
    base.target = NULL;
    /* A cleanup may have thrown, and so called off a termination. */
    if (tnr_run_in_frame(self, &base, body, argument))
        self->terminated = false;
    self->thread.transfer = base.value;
}

static UNSANITIZED void *run_spawned(void *record)
{
    task *self = record;
    while (atomic_load(&self->gate) == GATE_SHUT)
        tnr_futex_wait(&self->gate, GATE_SHUT, TNR_FOREVER);
    if (atomic_load(&self->gate) == GATE_TURNS_AWAY)
        return NULL;
    tnr_enter(self, (memory_range){self->thread.stack.low, __builtin_frame_address(0)});
    pthread_cleanup_push(tnr_leave, self);
    if (self->name[0])
        tnr_native_set_name(self->name);
    tnr_run_spawned(self, self->function);
    pthread_cleanup_pop(true);
    return NULL;
}

/* Returns null if it has not exited within a moment. */
static void *join_native_briefly(void *record)
{
    int cancellation;
    uint64_t until = tnr_after(5 * TNR_MILLISECOND);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    int error = pthread_clockjoin_np(
        ((task *)record)->native, NULL, CLOCK_MONOTONIC,
        &(struct timespec){(time_t)(until / TNR_SECOND), (long)(until % TNR_SECOND)});
    pthread_setcancelstate(cancellation, NULL);
    return error == ETIMEDOUT ? NULL : record;
}

static int start_native(thread *self, task *t, size_t stack_size)
{
    int error = tnr_native_spawn(&t->native, stack_size, run_spawned, t);
    if (error)
        return error;
    error = tnr_native_stack(t->native, &t->thread.stack);
    atomic_store(&t->gate, error ? GATE_TURNS_AWAY : GATE_OPEN);
    tnr_futex_wake(&t->gate, 1);
    while (error && !tnr_call_parked(self, join_native_briefly, t))
        continue;
    return error;
}

static void discharge_for(tnr_thread *self, task *t, void **result)
{
    tnr_world_lock(thread_of(self));
    if (result)
        *result = t->thread.transfer;
    tnr_discharge(t);
    tnr_world_unlock();
}

tnr_status tnr_spawn(tnr_thread *self, const tnr_thread_options *options, tnr_function *function,
                     void *argument, bool is_runtimes, tnr_thread **spawned)
{
    tnr_status status = check_may_wait(self, "spawn a thread");
    if (status != TNR_OK)
        return status;
    if (!function || !spawned)
        return tnr_fail(TNR_INVALID,
                        "tnr_thread_spawn needs a function and a place for the thread");
    const tnr_thread_options chosen = options ? *options : (tnr_thread_options){0};
    task *t = NULL;
    status = tnr_enlist(JOINABLE, argument, chosen.name, is_runtimes, &t);
    if (status != TNR_OK)
        return status;
    t->function = function;
    note_sharing(thread_of(self), argument);
    size_t stack_size = tnr_native_stack_size(chosen.stack_size);
    int error = start_native(thread_of(self), t, stack_size);
    if (error) {
        discharge_for(self, t, NULL);
        return tnr_fail(TNR_NO_MEMORY, "cannot start a thread with a stack of %zu bytes: %s",
                        stack_size, strerror(error));
    }
    *spawned = public_of(t);
    return TNR_OK;
}

tnr_status tnr_thread_spawn(tnr_thread *self, const tnr_thread_options *options,
                            tnr_function *function, void *argument, tnr_thread **spawned)
{
    IN_RUNTIME;
    return tnr_spawn(self, options, function, argument, false, spawned);
}

tnr_status tnr_report_end(bool terminated)
{
    return terminated ? tnr_fail(TNR_TERMINATED, "the thread was terminated") : TNR_OK;
}

tnr_status tnr_refuse_claim(const char *action)
{
    return tnr_fail(TNR_INVALID,
                    "cannot %s a thread that was not spawned, or is joined or released", action);
}

/* Takes the one right to join or release a thread. The id shows whether the record has been reused.
 */
static bool take_over(tnr_thread *self, task *t, tnr_thread_id id, task_owner owner)
{
    tnr_world_lock(thread_of(self));
    bool taken = t->owner == JOINABLE && t->id == id;
    if (taken) {
        t->owner = owner;
        if (owner == OWNED_BY_ITSELF)
            pthread_detach(t->native);
        if (owner == OWNED_BY_ITSELF && t->ended)
            tnr_discharge(t);
    }
    tnr_world_unlock();
    return taken;
}

tnr_status tnr_thread_join(tnr_thread *self, tnr_thread *joined, uint64_t deadline, void **result)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "join a thread");
    if (status != TNR_OK)
        return status;
    if (joined == self)
        return tnr_fail(TNR_DEADLOCK, "a thread cannot join itself");
    task *t = task_of(joined);
    if (!t)
        return tnr_refuse_claim("join");
    if (t->thread.is_fiber)
        return tnr_fiber_hooks.join(task_of(self), t, deadline, result);
    /* Nothing is claimed during the wait, so there is nothing to undo if it unwinds. */
    tnr_thread_id id = t->id;
    const word_wait end = {"the end", &t->ended, false, deadline,
                           .holder = &(uintptr_t){(uintptr_t)t}};
    while (t->owner == JOINABLE && t->id == id && !__atomic_load_n(&t->ended, __ATOMIC_SEQ_CST))
        if (!tnr_wait_and_deliver(task_of(self), &end))
            return tnr_report_deadline("a thread");
    /* Its destructors may take long, so the claim is given back between tries. */
    for (;;) {
        if (!take_over(self, t, id, BEING_JOINED))
            return tnr_refuse_claim("join");
        if (tnr_call_parked(thread_of(self), join_native_briefly, t))
            break;
        tnr_world_lock(thread_of(self));
        t->owner = JOINABLE;
        tnr_world_unlock();
        tnr_deliver_in_wait(task_of(self));
        if (tnr_now() >= deadline)
            return tnr_report_deadline("a thread");
    }
    bool terminated = t->terminated;
    discharge_for(self, t, result);
    return tnr_report_end(terminated);
}

tnr_status tnr_thread_release(tnr_thread *self, tnr_thread *released)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "release a thread");
    if (status != TNR_OK)
        return status;
    task *t = task_of(released);
    if (t && t->thread.is_fiber)
        return tnr_fiber_hooks.release(task_of(self), t);
    return t && take_over(self, t, t->id, OWNED_BY_ITSELF) ? TNR_OK : tnr_refuse_claim("release");
}
