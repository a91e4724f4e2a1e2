/* Stopping the world.
 *
 * One word of each record holds two bits. The thread alone changes PARKED, and the holder of the
 * world lock alone changes STOP_REQUESTED:
 *
 *                     park                        A parked thread does not touch the heap, and
 *        RUNNING  <---------->  PARKED            its `parking` says where its roots are. It cannot
 *          ^ |       unpark      ^ |              unpark while a stop is requested, so the world is
 *   resume | | request    resume | | request      stopped once every thread has both bits.
 *          | v                   | v
 *    STOP_REQUESTED --------> PARKED | STOP_REQUESTED
 *                     stop
 *
 * A running thread learns of the request in two ways. The collector sets its interrupted flag,
 * which a thread that allocates sees within nanoseconds. If it has not stopped a moment later, it
 * is sent the signal. The handler stops there and then, or, in a pseudo-atomic section, sets the
 * flag. Neither the flag nor the signal means more than "look at your state", so a late or repeated
 * one does nothing.
 *
 * Every change of state is sequentially consistent, which also orders the heap between threads and
 * the collector. tests/model/stop.pml is a model of the handshake.
 */
#include "thread/world.h"

#include <errno.h>
#include <sched.h>

#include "platform/error.h"
#include "platform/futex.h"
#include "platform/handlers.h"
#include "platform/machine.h"
#include "platform/sanitizer.h"

#define GRACE_BEFORE_SIGNAL (4 * TNR_MICROSECOND) /* about half of what a signal takes */
#define SPIN_BEFORE_SLEEP (50 * TNR_MICROSECOND)  /* about what waking a processor takes */
#define FIRST_RESEND (2 * TNR_MILLISECOND)
#define TURN_FOR_WAITERS TNR_MILLISECOND

static struct {
    futex_lock lock;
    sigset_t holders_mask;
    thread *threads;

    _Atomic uint32_t epoch;    /* odd during a stop; threads sleep on it */
    _Atomic uint32_t sleepers; /* on the epoch */
    _Atomic uint32_t waiters;  /* threads that a stop or the lock is keeping from their work */
    _Atomic uint64_t resumed_at;
    atomic_bool crowded; /* more threads were running than there are processors */

    size_t processors;
    atomic_bool spare;

    world_settings settings;
} world;

atomic_bool tnr_world_is_deserted;

thread *tnr_world_threads(void)
{
    return world.threads;
}

void tnr_world_add(thread *t)
{
    t->previous = NULL;
    t->next = world.threads;
    if (t->next)
        t->next->previous = t;
    world.threads = t;
}

void tnr_world_remove(thread *t)
{
    *(t->previous ? &t->previous->next : &world.threads) = t->next;
    if (t->next)
        t->next->previous = t->previous;
}

bool tnr_world_is_stopping(void)
{
    return atomic_load(&world.epoch) & 1;
}

void tnr_world_await_resume(void)
{
    uint32_t epoch = atomic_load(&world.epoch);
    if (!(epoch & 1))
        return;
    atomic_fetch_add(&world.sleepers, 1);
    tnr_futex_wait(&world.epoch, epoch, TNR_FOREVER);
    atomic_fetch_sub(&world.sleepers, 1);
}

bool tnr_world_has_spare_processor(void)
{
    return atomic_load(&world.spare);
}

static bool change_state(thread *self, uint32_t from, uint32_t to)
{
    return atomic_compare_exchange_strong(&self->carrier->state, &from, to);
}

static bool must_stop(const thread *self)
{
    return self && atomic_load(&self->carrier->state) == STOP_REQUESTED;
}

static void finish_waiting(void)
{
    if (atomic_fetch_sub(&world.waiters, 1) == 1)
        tnr_futex_wake(&world.waiters, INT_MAX);
}

static void wait_and_unpark(thread *self)
{
    for (;;) {
        uint32_t epoch = atomic_load(&world.epoch);
        if (change_state(self, PARKED, RUNNING))
            return;
        atomic_fetch_add(&world.sleepers, 1);
        tnr_futex_wait(&world.epoch, epoch, TNR_FOREVER);
        atomic_fetch_sub(&world.sleepers, 1);
    }
}

void tnr_unpark(thread *self)
{
    if (change_state(self, PARKED, RUNNING))
        return;
    atomic_fetch_add(&world.waiters, 1);
    wait_and_unpark(self);
    finish_waiting();
}

static memory_range current_signal_stack(const thread *self)
{
    stack_t alternate;
    sigaltstack(NULL, &alternate);
    /* One with SS_AUTODISARM is reported as missing while it is in use. */
    if (!alternate.ss_size)
        return self->carrier->signal_stack.range;
    return (memory_range){alternate.ss_sp, (char *)alternate.ss_sp + alternate.ss_size};
}

/* For a thread that parks itself, perhaps in a handler. */
static parking_place place_at(const thread *self, char *stack_pointer)
{
    bool at_home = is_on_stack(self->stack, stack_pointer);
    return (parking_place){stack_pointer, NULL,
                           at_home ? (memory_range){0} : current_signal_stack(self)};
}

/* Called with other signals blocked, so that no client handler runs in a stopped world. */
static void stop_at(thread *self, char *stack_pointer, ucontext_t *context)
{
    memory_range handlers = current_signal_stack(self);
    /* This may have interrupted tnr_park between its two steps. */
    parking_place outer = self->carrier->parking;
    self->carrier->parking = (parking_place){stack_pointer, context, handlers};
    if (change_state(self, STOP_REQUESTED, PARKED | STOP_REQUESTED)) {
        atomic_fetch_add(&world.waiters, 1);
        tnr_futex_wake(&self->carrier->state, 1);
        /* A signal stack that the client has since installed may be too small to trace on. */
        if (!atomic_load(&world.crowded) && handlers.low == self->carrier->signal_stack.range.low)
            tnr_thread_hooks.assist();
        wait_and_unpark(self);
        finish_waiting();
    }
    self->carrier->parking = outer;
}

static void on_stop_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    int saved_errno = errno;
    thread *self = current_thread();
    /* Whoever sent it, since ours may have been merged with it. */
    if (must_stop(self)) {
        if (is_atomic(self))
            set_interrupted(self, INTERRUPTED_BY_RUNTIME);
        else
            stop_at(self, tnr_context_stack_pointer(context) - CPU_RED_ZONE, context);
    }
    errno = saved_errno;
    if (!tnr_signal_is_ours(info))
        tnr_handler_forward(info, context, true);
    else if (self && pending_interrupts(self))
        tnr_thread_hooks.interrupt_context(self, info, context);
}

typedef void *frame_function(thread *self, char *stack_pointer, void *argument);

static NEVER_INLINE UNSANITIZED void *call_below(frame_function *function, thread *self,
                                                 void *argument)
{
    void *result = function(self, __builtin_frame_address(0), argument);
    __asm__ volatile("" : : : "memory");
    return result;
}

/* Calls a function with every callee-saved register pushed above the stack pointer that it is
 * given. setjmp would not do: it scrambles some of them. */
static NEVER_INLINE UNSANITIZED void *with_registers_pushed(frame_function *function, thread *self,
                                                            void *argument)
{
    __builtin_unwind_init();
    void *result = call_below(function, self, argument);
    __asm__ volatile("" : : : "memory"); /* a tail call would pop them first */
    return result;
}

static void *stop_in_frame(thread *self, char *stack_pointer, void *unused)
{
    sigset_t mask;
    tnr_signals_block(&mask);
    stop_at(self, stack_pointer, NULL);
    tnr_signals_restore(&mask);
    return unused;
}

void tnr_honour_stop(thread *self)
{
    if (must_stop(self))
        with_registers_pushed(stop_in_frame, self, NULL);
}

void tnr_park(thread *self, const parking_place *place)
{
    self->carrier->parking = *place;
    /* A thread that has been asked to stop may have a signal on its way. Waiting the stop out takes
     * that signal now, so that it cannot interrupt a blocking call. */
    while (!change_state(self, RUNNING, PARKED))
        tnr_honour_stop(self);
}

typedef struct {
    void *(*function)(void *);
    void *argument;
} parked_call;

static void *park_in_frame(thread *self, char *stack_pointer, void *argument)
{
    const parked_call *call = argument;
    parking_place place = place_at(self, stack_pointer);
    tnr_park(self, &place);
    tnr_absorb_nudges(self);
    void *result = call->function(call->argument);
    tnr_unpark(self);
    return result;
}

UNSANITIZED void *tnr_call_parked(thread *self, void *(*function)(void *), void *argument)
{
    /* The call is on the stack, which pins the argument. */
    return with_registers_pushed(park_in_frame, self, &(parked_call){function, argument});
}

/* Threads that the last stop held up get a turn first. Otherwise one that collects in a loop would
 * stop the world again before they had woken. */
static void *queue_for_lock(void *unused)
{
    uint64_t deadline = atomic_load(&world.resumed_at) + TURN_FOR_WAITERS;
    for (uint32_t waiters; (waiters = atomic_load(&world.waiters)) && tnr_now() < deadline;)
        tnr_futex_wait(&world.waiters, waiters, deadline);
    atomic_fetch_add(&world.waiters, 1);
    take_lock(&world.lock);
    finish_waiting();
    return unused;
}

static bool spin_for_lock(thread *self)
{
    uint64_t deadline = 0;
    while (atomic_load(&world.waiters) || !try_lock(&world.lock)) {
        if (!deadline)
            deadline = tnr_now() + 2 * GRACE_BEFORE_SIGNAL;
        else if (tnr_now() > deadline)
            return false;
        /* The holder probably wants to collect too. A thread that stops can help it. */
        if (must_stop(self)) {
            tnr_honour_stop(self);
            deadline = 0;
        }
        cpu_relax();
    }
    return true;
}

void tnr_world_lock(thread *self)
{
    sigset_t mask = {0}; /* the kernel fills only the start, and the rest may be scanned */
    tnr_signals_block(&mask);
    if (!spin_for_lock(self)) {
        if (self && !is_parked(self))
            tnr_call_parked(self, queue_for_lock, NULL);
        else
            queue_for_lock(NULL);
    }
    world.holders_mask = mask;
}

void tnr_world_unlock(void)
{
    sigset_t mask = world.holders_mask;
    drop_lock(&world.lock);
    tnr_signals_restore(&mask);
}

/* Returns how many threads were running. */
static size_t request_stop(const thread *self)
{
    atomic_fetch_add(&world.epoch, 1);
    size_t running = 0;
    for (thread *t = world.threads; t; t = t->next)
        if (t != self && !(atomic_fetch_or(&t->state, STOP_REQUESTED) & PARKED))
            running++;
    atomic_store(&world.spare,
                 running + (self != NULL) + atomic_load(&world.waiters) < world.processors);
    atomic_store(&world.crowded, running >= world.processors);
    for (thread *t = world.threads; running && t; t = t->next)
        if (t != self && !is_parked(t))
            set_interrupted(t->running, INTERRUPTED_BY_RUNTIME);
    return running;
}

/* Returns the first thread from `t` on that has not stopped by the end of the spin, or null. */
static thread *spin_for_stop(const thread *self, thread *t, uint64_t duration)
{
    uint64_t deadline = atomic_load(&world.crowded) ? 0 : tnr_now() + duration;
    while (t) {
        if (t == self || is_parked(t))
            t = t->next;
        else if (tnr_now() < deadline)
            cpu_relax();
        else
            break;
    }
    return t;
}

/* The signal is sent again at growing intervals, for a client that left a section without looking
 * at the flag. Time counts only as it is slept, so a pause in a debugger does not use it up. */
static bool sleep_for_stop(thread *t)
{
    for (uint64_t slept = 0; !is_parked(t);) {
        if (slept >= world.settings.stop_timeout)
            return false;
        uint64_t interval = FIRST_RESEND + slept / 2;
        uint64_t deadline = tnr_now() + interval;
        while (!is_parked(t) && tnr_now() < deadline)
            tnr_futex_wait(&t->state, STOP_REQUESTED, deadline);
        if (!is_parked(t))
            tnr_signal_send(t->id, world.settings.stop_signal);
        slept += interval;
    }
    return true;
}

/* Returns a thread that would not stop, or null. */
static thread *await_stop(const thread *self)
{
    thread *first = spin_for_stop(self, world.threads, GRACE_BEFORE_SIGNAL);
    for (thread *t = first; t; t = t->next)
        if (t != self && !is_parked(t))
            tnr_signal_send(t->id, world.settings.stop_signal);
    for (thread *t = spin_for_stop(self, first, SPIN_BEFORE_SLEEP); t; t = t->next)
        if (t != self && !sleep_for_stop(t))
            return t;
    return NULL;
}

void tnr_world_resume(void)
{
    for (thread *t = world.threads; t; t = t->next)
        atomic_fetch_and(&t->state, ~(uint32_t)STOP_REQUESTED);
    atomic_store(&world.resumed_at, tnr_now());
    atomic_fetch_add(&world.epoch, 1);
    if (atomic_load(&world.sleepers))
        tnr_futex_wake(&world.epoch, INT_MAX);
}

typedef struct {
    tnr_status (*function)(thread *, void *);
    void *argument;
    tnr_status status;
} locked_call;

static void *lock_in_frame(thread *self, char *stack_pointer, void *argument)
{
    locked_call *call = argument;
    tnr_world_lock(self);
    if (self && !is_parked(self))
        self->carrier->parking = place_at(self, stack_pointer);
    call->status = call->function(self, call->argument);
    tnr_world_unlock();
    return NULL;
}

NEVER_INLINE UNSANITIZED void tnr_wipe_stack(void)
{
    char below[4 * KB] = {0};
    __asm__ volatile("" : : "r"(below) : "memory");
}

UNSANITIZED tnr_status tnr_with_world_lock(thread *self, tnr_status (*function)(thread *, void *),
                                           void *argument)
{
    locked_call call = {function, argument, TNR_OK};
    with_registers_pushed(lock_in_frame, self, &call);
    tnr_wipe_stack();
    return call.status;
}

tnr_status tnr_world_stop(thread *self, void (*work)(void *), void *argument)
{
    tnr_status status = tnr_world_halt(self);
    if (status == TNR_OK) {
        work(argument);
        tnr_world_resume();
    }
    return status;
}

tnr_status tnr_world_halt(thread *self)
{
    const thread *own = self ? self->carrier : NULL;
    const thread *late = request_stop(own) ? await_stop(own) : NULL;
    if (!late)
        return TNR_OK;
    tnr_world_resume();
    return tnr_fail(TNR_STALLED, "thread %d did not stop within %llu ms: %s (signal %d)", late->id,
                    (unsigned long long)(world.settings.stop_timeout / TNR_MILLISECOND),
                    is_atomic(late->running)
                        ? "it is in a pseudo-atomic section, which defers the stop"
                        : "it may have blocked or replaced the stop signal",
                    world.settings.stop_signal);
}

void tnr_world_unblock_signal(void)
{
    tnr_signals_unblock(signal_bit(world.settings.stop_signal));
}

tnr_status tnr_world_open(const world_settings *settings)
{
    world.settings = *settings;
    world.processors = tnr_processor_count();
    world.spare = world.processors > 1;
    sigset_t allowed;
    tnr_signals_asynchronous(&allowed);
    if (sigismember(&allowed, settings->stop_signal) != 1 ||
        !tnr_handler_install(settings->stop_signal, on_stop_signal))
        return tnr_fail(TNR_INVALID,
                        "signal %d cannot be the stop signal: it cannot be caught, or it reports "
                        "faults",
                        settings->stop_signal);
    return TNR_OK;
}

void tnr_world_close(void)
{
    /* Ignoring a signal discards any that is pending, which the earlier handler must not get. */
    struct sigaction current;
    sigaction(world.settings.stop_signal, &(struct sigaction){.sa_handler = SIG_IGN}, &current);
    sigaction(world.settings.stop_signal, &current, NULL);
    tnr_handler_remove(world.settings.stop_signal);
}

void tnr_world_forget_waiters(void)
{
    atomic_store(&world.sleepers, 0);
    atomic_store(&world.waiters, 0);
}

/* The sender counts itself and then reads the state; the target parks and then reads the count. So
 * either the sender sees it parked, or the target waits for the signal. */
static bool finish_nudge(thread *t, bool send)
{
    if (send) {
        atomic_store(&t->nudged, true);
        tnr_signal_send(t->id, world.settings.stop_signal);
    }
    atomic_fetch_sub(&t->nudging, 1);
    return send;
}

void tnr_nudge(thread *t)
{
    thread *carrier = t->carrier;
    atomic_fetch_add(&carrier->nudging, 1);
    finish_nudge(carrier, !is_parked(carrier) && carrier->running == t);
}

bool tnr_nudge_if_exchanged(thread *t, _Atomic uint32_t *place, uint32_t from, uint32_t to)
{
    thread *carrier = t->carrier;
    atomic_fetch_add(&carrier->nudging, 1);
    return finish_nudge(carrier, atomic_compare_exchange_strong(place, &from, to));
}

void tnr_absorb_nudges(thread *self)
{
    while (atomic_load(&self->carrier->nudging))
        sched_yield();
    /* Any system call takes a signal that is pending. */
    if (atomic_load(&self->carrier->nudged) && atomic_exchange(&self->carrier->nudged, false))
        sched_yield();
}
