/* A record is on the world's list from before its thread first runs until it has been joined, so
 * that the argument and the result are roots all along. With no frames it counts as parked. Records
 * are reused and never freed before shutdown, so a stale `self` gets an error and not a crash. */
#include "thread/lifecycle.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "platform/error.h"
#include "platform/futex.h"
#include "platform/memory.h"
#include "platform/native_thread.h"
#include "platform/sanitizer.h"
#include "thread/world.h"

enum {
    GATE_SHUT,
    GATE_OPEN,
    GATE_TURNS_AWAY
};

/* Guarded by the world lock. */
static struct {
    bool open;
    tnr_thread first_state;
    thread *unused;
    pthread_key_t exit_key; /* detaches an attached thread that exits */
} threads;

static void recycle(thread *t)
{
    tnr_signal_stack_destroy(&t->signal_stack);
    t->owner = UNUSED;
    t->next = threads.unused;
    threads.unused = t;
}

/* Adds a parked record to the world. */
static tnr_status enlist(thread_owner owner, void *transfer, thread **record)
{
    if (!threads.open)
        return tnr_fail(TNR_WRONG_STATE, "cannot attach a thread: call tnr_start first");
    thread *t = threads.unused;
    struct allocator *allocator = t ? t->allocator : NULL;
    if (t)
        threads.unused = t->next;
    else if (!(t = aligned_alloc(_Alignof(thread), sizeof *t)))
        return tnr_fail(TNR_NO_MEMORY, "no memory for a thread's record");
    *t = (thread){.public = threads.first_state,
                  .state = PARKED,
                  .allocator = allocator,
                  .attach_count = 1,
                  .transfer = transfer,
                  .owner = owner};
    if (!tnr_signal_stack_create(&t->signal_stack)) {
        recycle(t);
        return tnr_fail(TNR_NO_MEMORY, "no memory for a thread's signal stack");
    }
    tnr_world_add(t);
    *record = t;
    return TNR_OK;
}

static tnr_status lock_and_enlist(thread_owner owner, void *transfer, thread **record)
{
    tnr_world_lock(tnr_current_thread);
    tnr_status status = enlist(owner, transfer, record);
    tnr_world_unlock();
    return status;
}

static void discharge(thread *t)
{
    tnr_world_remove(t);
    recycle(t);
}

/* The calling thread takes up an enlisted record. */
static void enter(thread *self, memory_range stack)
{
    self->id = gettid();
    self->stack = stack;
    self->fake_stack = current_fake_stack();
    tnr_signal_stack_install(&self->signal_stack);
    tnr_current_thread = self;
    tnr_world_unblock_signal();
    tnr_unpark(self);
}

/* The calling thread, which holds the world lock, gives up its record. */
static void leave(thread *self)
{
    tnr_current_thread = NULL;
    tnr_signal_stack_uninstall(&self->signal_stack);
    tnr_signal_stack_destroy(&self->signal_stack);
    self->public.kind_count = 0;
    self->parking = (parking_place){0};
    atomic_store(&self->state, PARKED);
    self->finished = true;
    if (self->owner == OWNED_BY_ITSELF)
        discharge(self);
}

/* Also reached by pthread_exit and cancellation, perhaps from inside a blocking call. */
static void lock_and_leave(void *self)
{
    tnr_world_lock(self);
    leave(self);
    tnr_world_unlock();
}

tnr_status tnr_thread_attach(tnr_thread **self)
{
    thread *t = tnr_current_thread;
    if (t) {
        t->attach_count++;
        *self = &t->public;
        return TNR_OK;
    }
    *self = NULL;
    memory_range stack;
    int error = tnr_native_stack(pthread_self(), &stack);
    if (error)
        return tnr_fail(TNR_NO_MEMORY, "cannot find this thread's stack: %s", strerror(error));
    tnr_status status = lock_and_enlist(OWNED_BY_ITSELF, NULL, &t);
    if (status != TNR_OK)
        return status;
    t->stack_grows = !tnr_memory_is_mapped(stack.low, stack.high);
    enter(t, stack);
    if (pthread_setspecific(threads.exit_key, t) != 0) {
        lock_and_leave(t);
        return tnr_fail(TNR_NO_MEMORY, "no memory to watch for this thread's exit");
    }
    *self = &t->public;
    return TNR_OK;
}

tnr_status tnr_thread_detach(tnr_thread *self)
{
    thread *t = thread_of(self);
    if (t && t == tnr_current_thread && t->attach_count > 1) {
        t->attach_count--;
        return TNR_OK;
    }
    tnr_status status = check_may_wait(self, "detach");
    if (status != TNR_OK)
        return status;
    if (t->function)
        return tnr_fail(TNR_WRONG_STATE, "cannot detach a spawned thread: return from it instead");
    pthread_setspecific(threads.exit_key, NULL);
    lock_and_leave(t);
    return TNR_OK;
}

static NEVER_INLINE void run_function(thread *self)
{
    void *argument = self->transfer;
    self->transfer = NULL;
    self->transfer = self->function(&self->public, argument);
}

static UNSANITIZED void *run_spawned(void *record)
{
    thread *self = record;
    while (atomic_load(&self->gate) == GATE_SHUT)
        tnr_futex_wait(&self->gate, GATE_SHUT, FOREVER);
    if (atomic_load(&self->gate) == GATE_TURNS_AWAY)
        return NULL;
    enter(self, (memory_range){self->stack.low, __builtin_frame_address(0)});
    pthread_cleanup_push(lock_and_leave, self);
    run_function(self);
    pthread_cleanup_pop(true);
    return NULL;
}

static void *join_native(void *record)
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_join(((thread *)record)->native, NULL);
    pthread_setcancelstate(cancellation, NULL);
    return NULL;
}

static int start_native(thread *self, thread *t, size_t stack_size)
{
    int error = tnr_native_spawn(&t->native, stack_size, run_spawned, t);
    if (error)
        return error;
    error = tnr_native_stack(t->native, &t->stack);
    atomic_store(&t->gate, error ? GATE_TURNS_AWAY : GATE_OPEN);
    tnr_futex_wake(&t->gate, 1);
    if (error)
        tnr_call_parked(self, join_native, t);
    return error;
}

tnr_status tnr_thread_spawn(tnr_thread *self, const tnr_thread_options *options,
                            tnr_thread_function *function, void *argument, tnr_thread **spawned)
{
    tnr_status status = check_may_wait(self, "spawn a thread");
    if (status != TNR_OK)
        return status;
    if (!function || !spawned)
        return tnr_fail(TNR_INVALID,
                        "tnr_thread_spawn needs a function and a place for the thread");
    thread *t = NULL;
    status = lock_and_enlist(JOINABLE, argument, &t);
    if (status != TNR_OK)
        return status;
    t->function = function;
    size_t stack_size = tnr_native_stack_size(options ? options->stack_size : 0);
    int error = start_native(thread_of(self), t, stack_size);
    if (error) {
        tnr_world_lock(thread_of(self));
        discharge(t);
        tnr_world_unlock();
        return tnr_fail(TNR_NO_MEMORY, "cannot start a thread with a stack of %zu bytes: %s",
                        stack_size, strerror(error));
    }
    *spawned = &t->public;
    return TNR_OK;
}

/* Takes the one right to join or release a thread. */
static tnr_status take_over(tnr_thread *self, thread *t, thread_owner owner, const char *action)
{
    tnr_status status = check_may_wait(self, action);
    if (status != TNR_OK)
        return status;
    tnr_world_lock(thread_of(self));
    if (t && t->owner == JOINABLE) {
        t->owner = owner;
        if (owner == OWNED_BY_ITSELF)
            pthread_detach(t->native);
        if (owner == OWNED_BY_ITSELF && t->finished)
            discharge(t);
    } else {
        status = tnr_fail(TNR_INVALID, "cannot %s that was not spawned, or is joined or released",
                          action);
    }
    tnr_world_unlock();
    return status;
}

tnr_status tnr_thread_join(tnr_thread *self, tnr_thread *joined, void **result)
{
    if (self && joined == self)
        return tnr_fail(TNR_INVALID, "a thread cannot join itself");
    thread *t = thread_of(joined);
    tnr_status status = take_over(self, t, BEING_JOINED, "join a thread");
    if (status != TNR_OK)
        return status;
    tnr_call_parked(thread_of(self), join_native, t);
    tnr_world_lock(thread_of(self));
    if (result)
        *result = t->transfer;
    discharge(t);
    tnr_world_unlock();
    return TNR_OK;
}

tnr_status tnr_thread_release(tnr_thread *self, tnr_thread *released)
{
    return take_over(self, thread_of(released), OWNED_BY_ITSELF, "release a thread");
}

tnr_status tnr_threads_open(const tnr_thread *first_state, tnr_thread **self)
{
    tnr_world_lock(NULL);
    int error = pthread_key_create(&threads.exit_key, lock_and_leave);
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

tnr_status tnr_threads_close(thread *self)
{
    tnr_world_lock(self);
    size_t others = 0;
    for (const thread *t = tnr_world_threads(); t; t = t->next)
        others += t != self;
    if (others || (self && self->function)) {
        tnr_world_unlock();
        return others ? tnr_fail(TNR_WRONG_STATE,
                                 "cannot shut down while other threads are attached or not joined: "
                                 "there are %zu",
                                 others)
                      : tnr_fail(TNR_WRONG_STATE, "cannot shut down from a spawned thread");
    }
    if (self)
        leave(self);
    while (threads.unused) {
        thread *t = threads.unused;
        threads.unused = t->next;
        if (t != self)
            free(t);
    }
    /* The caller's record is kept, so that using it again is an error and not a crash. */
    if (self) {
        *self = (thread){.state = PARKED, .owner = UNUSED};
        threads.unused = self;
    }
    pthread_key_delete(threads.exit_key);
    threads.open = false;
    tnr_world_unlock();
    return TNR_OK;
}
