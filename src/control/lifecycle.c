/* A record is on the world's list from before its thread first runs until it has been joined, so
 * that the argument and the result are roots all along. With no frames it counts as parked. Records
 * are reused and never freed before shutdown, so a stale `self` gets an error, and a late wake-up
 * does no harm. */
#include "control/lifecycle.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control/bindings.h"
#include "control/finalization.h"
#include "control/frames.h"
#include "control/held.h"
#include "control/host_signals.h"
#include "control/interrupts.h"
#include "control/registry.h"
#include "control/stack_guard.h"
#include "control/timers.h"
#include "control/wait.h"
#include "heap/allocator.h"
#include "platform/error.h"
#include "platform/native_thread.h"
#include "platform/sanitizer.h"
#include "thread/world.h"

/* Guarded by the world lock. */
static struct {
    bool open;
    tnr_thread first_state;
    size_t clients; /* threads of the client's that have not ended */
    task *unused;
    pthread_key_t exit_key; /* detaches an attached thread that exits */
} threads;

/* The runtime's threads end when the client's have, or they would keep the process alive. */
static void count_clients(int change)
{
    threads.clients += (size_t)change;
    tnr_world_is_deserted = threads.open && !threads.clients;
    if (tnr_world_is_deserted) {
        tnr_timers_summon();
        tnr_finalizer_thread_prompt();
    }
}

void tnr_task_begin(task *t)
{
    *t = (task){.thread = {.public = threads.first_state},
                .attach_count = 1,
                .deadline = TNR_FOREVER,
                .alarm = TNR_FOREVER,
                .inherited_priority = TNR_LOWEST_PRIORITY,
                .due = TNR_FOREVER};
    enter_runtime(&t->thread);
    tnr_bindings_begin(t);
    tnr_held_begin(t);
}

void tnr_task_end(task *t)
{
    tnr_signal_stack_destroy(&t->thread.signal_stack);
    tnr_remove_reserve(t);
    tnr_bindings_end(t);
    tnr_held_end(t);
    tnr_drop_interrupts(t);
    public_of(t)->kind_count = 0;
}

/* The holder of the world lock is never stopped, so it needs no section for the control lock. */
static void recycle(task *t)
{
    lock_control(NULL);
    tnr_unregister_task(t);
    unlock_control(NULL);
    tnr_task_end(t);
    t->owner = UNUSED;
    t->next_unused = threads.unused;
    threads.unused = t;
}

static tnr_status enlist_locked(task_owner owner, void *transfer, const char *name, task **record)
{
    if (!threads.open)
        return tnr_fail(TNR_WRONG_STATE, "cannot attach a thread: call tnr_start first");
    task *t = threads.unused;
    struct allocator *kept = t ? t->thread.allocator : NULL;
    if (t)
        threads.unused = t->next_unused;
    else if (!(t = aligned_alloc(_Alignof(task), sizeof *t)))
        return tnr_fail(TNR_NO_MEMORY, "no memory for a thread's record");
    tnr_task_begin(t);
    t->thread.carrier = &t->thread;
    t->thread.running = &t->thread;
    t->thread.state = PARKED;
    t->thread.allocator = kept;
    t->thread.transfer = transfer;
    t->owner = owner;
    tnr_copy_name(t->name, sizeof t->name, name);
    bool ready = tnr_signal_stack_create(&t->thread.signal_stack);
    lock_control(NULL);
    ready = ready && tnr_register_task(t);
    unlock_control(NULL);
    if (!ready) {
        recycle(t);
        return tnr_fail(TNR_NO_MEMORY, "no memory for a thread's signal stack or its id");
    }
    tnr_world_add(&t->thread);
    tnr_reconsider_signals();
    *record = t;
    return TNR_OK;
}

tnr_status tnr_enlist(task_owner owner, void *transfer, const char *name, bool is_runtimes,
                      task **record)
{
    tnr_world_lock(current_thread());
    tnr_status status = enlist_locked(owner, transfer, name, record);
    if (status == TNR_OK)
        (*record)->is_runtimes = is_runtimes;
    if (status == TNR_OK && !is_runtimes)
        count_clients(1);
    tnr_world_unlock();
    return status;
}

void tnr_discharge(task *t)
{
    if (!t->ended && !t->is_runtimes)
        count_clients(-1);
    tnr_world_remove(&t->thread);
    recycle(t);
}

void tnr_enter(task *self, memory_range stack)
{
    thread *t = &self->thread;
    t->id = gettid();
    t->stack = stack;
    t->fake_stack = current_fake_stack();
    tnr_signal_stack_install(&t->signal_stack);
    tnr_current_thread = t;
    tnr_world_unblock_signal();
    tnr_unpark(t);
}

static void leave_sections(task *self)
{
    tnr_thread *state = public_of(self);
    self->library_depth = 0;
    TNR_SIGNAL_FENCE();
    state->foreign_depth = 1;
    state->interrupts_disabled = 1;
    state->atomic_depth = state->in_sequence = 0;
    if (self->thread.system_depth)
        set_interrupted(&self->thread, INTERRUPTED_BY_RUNTIME);
    self->thread.system_depth = 0;
}

void tnr_wind_up(task *self)
{
    leave_sections(self);
    self->frames = self->handlers = self->timeouts = NULL;
    if (self->deadline != TNR_FOREVER)
        self->deadline = TNR_FOREVER;
    tnr_unlist(self);

    if (pending_interrupts(&self->thread))
        clear_pending(self, ~(uint32_t)PENDING_FUNCTIONS);
    void *volatile result = self->thread.transfer; /* a blocking call would clear it */
    tnr_release_locks(self, 0);
    tnr_unbind_to(self, 0);
    if (self->first_interrupt) {
        tnr_run_last_interrupts(self);
        leave_sections(self);
        tnr_release_locks(self, 0);
    }
    self->thread.transfer = result;
}

/* Needs the world lock. */
static void give_up_record(task *self)
{
    tnr_current_thread = NULL;
    tnr_signal_stack_uninstall(&self->thread.signal_stack);
    /* Its last interrupts may have set a timeout. */
    lock_control(NULL);
    tnr_unregister_task(self);
    unlock_control(NULL);
    tnr_task_end(self);
    self->thread.parking = (parking_place){0};
    atomic_store(&self->thread.state, PARKED);
    count_clients(self->is_runtimes ? 0 : -1);
    __atomic_store_n(&self->ended, true, __ATOMIC_SEQ_CST);
    tnr_wake(&self->ended, SIZE_MAX);
    if (self->owner == OWNED_BY_ITSELF)
        tnr_discharge(self);
}

static void wind_up_and_leave(task *self)
{
    if (self->before_leaving)
        self->before_leaving();
    tnr_wind_up(self);
    tnr_world_lock(&self->thread);
    give_up_record(self);
    tnr_world_unlock();
}

void tnr_leave(void *record)
{
    task *self = record;
    if (self->thread.running != &self->thread)
        FATAL("a fiber has ended its kernel thread; use tnr_thread_exit, not pthread_exit");
    enter_runtime(&self->thread);
    if (is_parked(&self->thread))
        tnr_unpark(&self->thread);
    tnr_forget_stack_locks(self);
    wind_up_and_leave(self);
}

static void leave_or_linger(void *record)
{
    task *self = record;
    memory_range stack = self->thread.stack;
    if (!self->thread.stack_grows) /* a cancellation has left its frames as they were */
        unpoisoned(stack.low, (size_t)(stack.high - stack.low));
    if (is_parked(&self->thread))
        tnr_unpark(&self->thread);
    if (!self->lingering_rounds-- || pthread_setspecific(threads.exit_key, self) != 0)
        tnr_leave(self);
}

tnr_status tnr_end_thread(task *self, void *result, bool terminated)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(public_of(self), "end the thread");
    if (status != TNR_OK)
        return status;
    if (self->is_runtimes)
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot end the finalizer thread, or another of the runtime's");
    frame *base = self->frames;
    while (base && base->type != THREAD_FRAME)
        base = base->outer;
    self->terminated = terminated;
    tnr_unwind(self, base, result);
}

tnr_status tnr_thread_exit(tnr_thread *self, void *result)
{
    return tnr_end_thread(task_of(self), result, false);
}

static void detach(task *self)
{
    pthread_setspecific(threads.exit_key, NULL);
    wind_up_and_leave(self);
}

void tnr_exit_attached(task *self, void *result)
{
    detach(self);
    pthread_exit(result);
}

void tnr_resume_services(task *self)
{
    if (self->timeouts || tnr_any_signal_is_routed())
        tnr_timers_start(self);
    tnr_finalizer_thread_start(self);
}

tnr_status tnr_thread_attach(tnr_thread **self)
{
    task *t = task_of(current_thread());
    if (t) {
        t->attach_count++;
        *self = public_of(t);
        return TNR_OK;
    }
    *self = NULL;
    memory_range stack;
    int error = tnr_native_stack(pthread_self(), &stack);
    if (error)
        return tnr_fail(TNR_NO_MEMORY, "cannot find this thread's stack: %s", strerror(error));
    tnr_status status = tnr_enlist(OWNED_BY_ITSELF, NULL, NULL, false, &t);
    if (status != TNR_OK)
        return status;
    t->thread.stack_grows = tnr_native_stack_grows(stack);
    tnr_enter(t, stack);
    if (pthread_setspecific(threads.exit_key, t) != 0) {
        wind_up_and_leave(t);
        return tnr_fail(TNR_NO_MEMORY, "no memory to watch for this thread's exit");
    }
    tnr_resume_services(t);
    *self = public_of(t);
    step_out_of_runtime(&t->thread);
    return TNR_OK;
}

static tnr_status check_may_detach(task *self, const char *action)
{
    tnr_status status = check_may_wait(public_of(self), action);
    if (status == TNR_OK && self->function)
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot %s in a fiber or a spawned thread: return from it instead", action);
    if (status == TNR_OK && (self->frames || public_of(self)->foreign_depth != 1))
        return tnr_fail(TNR_WRONG_STATE,
                        "cannot %s inside a catch, a handler, a timeout or foreign code", action);
    return status;
}

tnr_status tnr_thread_detach(tnr_thread *self)
{
    IN_RUNTIME;
    task *t = task_of(self);
    if (t && &t->thread == current_thread() && t->attach_count > 1) {
        t->attach_count--;
        return TNR_OK;
    }
    tnr_status status = check_may_detach(t, "detach");
    if (status == TNR_OK)
        detach(t);
    return status;
}

tnr_status tnr_threads_open(const tnr_thread *first_state, tnr_thread **self)
{
    tnr_world_lock(NULL);
    int error = pthread_key_create(&threads.exit_key, leave_or_linger);
    threads.open = !error;
    threads.first_state = *first_state;
    tnr_world_unlock();
    if (error)
        return tnr_fail(TNR_NO_MEMORY, "cannot make a thread key: %s", strerror(error));
    tnr_status status = tnr_thread_attach(self);
    if (status != TNR_OK)
        tnr_threads_close(NULL);
    return status;
}

/* Stops threads from attaching, unless there are others already. Returns how many. */
static size_t close_if_alone(task *self)
{
    size_t others = 0;
    tnr_world_lock(self ? &self->thread : NULL);
    for (thread *t = tnr_world_threads(); t; t = t->next)
        others += task_of(t) != self;
    threads.open = others != 0;
    tnr_world_unlock();
    return others;
}

tnr_status tnr_threads_close(task *self)
{
    tnr_status status = self ? check_may_detach(self, "shut down") : TNR_OK;
    if (status != TNR_OK)
        return status;
    if (self)
        tnr_finalizer_thread_stop(self);
    status = self ? tnr_fiber_hooks.stop(self) : TNR_OK;
    size_t others = status == TNR_OK ? close_if_alone(self) : 1;
    if (others && self)
        tnr_finalizer_thread_start(self);
    if (status != TNR_OK)
        return status;
    if (others)
        return tnr_fail(
            TNR_WRONG_STATE,
            "cannot shut down while other threads are attached or not joined: there are %zu",
            others);
    if (self)
        detach(self);
    pthread_key_delete(threads.exit_key);
    return TNR_OK;
}

bool tnr_threads_are_open(void)
{
    return threads.open;
}

void tnr_threads_free(void)
{
    /* The last to be used is kept, so that using it again is an error and not a crash. */
    task *kept = threads.unused;
    for (task *t = kept ? kept->next_unused : NULL, *next; t; t = next) {
        next = t->next_unused;
        free(t);
    }
    if (kept) {
        kept->next_unused = NULL;
        kept->thread.allocator = NULL;
    }
    tnr_map_clear(&tnr_tasks);
}

void tnr_forget_other_threads(task *self)
{
    for (thread *t = tnr_world_threads(), *next; t; t = next) {
        next = t->next;
        if (self && t == self->thread.carrier)
            continue;
        /* It may have been halfway through making any of these, so they are leaked rather than
         * freed. */
        if (t->allocator)
            tnr_allocator_abandon(t->allocator);
        tnr_bindings_begin(task_of(t));
        tnr_held_begin(task_of(t));
        tnr_discharge(task_of(t));
        threads.unused = task_of(t)->next_unused; /* a new thread must not own what it had locked */
    }
    if (self) {
        task *carrier = task_of(self->thread.carrier);
        carrier->thread.id = gettid();
        carrier->thread.nudging = 0;
        carrier->owner = OWNED_BY_ITSELF;
        self->masked_signals = 0;
        tnr_drop_interrupts(self);
        clear_pending(self, PENDING_SIGNALS);
    }
}

void tnr_visit_task(tnr_visitor *visitor, const thread *record, bool ambiguous)
{
    const task *t = (const task *)record;
    if (ambiguous) {
        tnr_visit_held(visitor, t);
        tnr_visit_interrupts(visitor, t);
    } else {
        tnr_visit_bindings(visitor, t);
    }
}
