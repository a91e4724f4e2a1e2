/* The handler may run on any thread, on several at once and inside any lock, so it only claims a
 * slot, fills it and summons the timer thread. That tells the threads that could take the signal,
 * and the first to come takes it out of its slot, under the control lock. */
#include "control/host_signals.h"

#include <tenure/signals.h>

#include "control/registry.h"
#include "control/timers.h"
#include "control/wait.h"
#include "platform/error.h"
#include "platform/handlers.h"
#include "thread/world.h"

enum {
    SLOTS = 64,
    EMPTY = 0, /* a slot's state; above these two, it is the order of arrival */
    FILLING = 1
};

typedef struct {
    _Atomic uint64_t state;
    tnr_signal_event event;
} slot;

typedef struct {
    slot slots[SLOTS];
    _Atomic size_t waiting; /* counted once its slot is full, or if there was none */

    /* Guarded by the control lock. */
    tnr_thread_id target;
    tnr_signal_function *function; /* null for an event */
    void *data;
} route;

static route routes[NSIG];
static _Atomic uint64_t routed; /* changed under the world lock */
static _Atomic uint64_t arrivals = FILLING;
static atomic_bool news;
static uintptr_t event_count; /* for tnr_signal_wait to wait on */

#define FOR_EACH_SIGNAL(signal, set)              \
    for (int signal = 1; signal < NSIG; signal++) \
        if ((set)&signal_bit(signal))

static void announce(void)
{
    atomic_store(&news, true);
    tnr_timers_summon();
}

static void on_host_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    route *r = &routes[signal];
    for (slot *s = r->slots; s < r->slots + SLOTS; s++) {
        uint64_t empty = EMPTY;
        if (!atomic_compare_exchange_strong(&s->state, &empty, FILLING))
            continue;
        bool from_child = signal == SIGCHLD && info->si_code > 0;
        s->event = (tnr_signal_event){signal, info->si_code,
                                      from_child || info->si_code == SI_USER ||
                                              info->si_code == SI_QUEUE || info->si_code == SI_TKILL
                                          ? info->si_pid
                                          : 0,
                                      from_child ? info->si_status : 0,
                                      info->si_code < 0 ? info->si_value.sival_ptr : NULL};
        atomic_store(&s->state, ++arrivals);
        break;
    }
    r->waiting++;
    /* So that a thread sees its own raise at its next check. The route is only a hint: delivery
     * reads it again. */
    task *self = task_of(current_thread());
    if (self && r->function && r->target == self->id &&
        !(self->masked_signals & signal_bit(signal)))
        set_pending(self, PENDING_SIGNALS);
    announce();
}

/* Takes the oldest of a signal, if any is waiting. */
static bool take_event(int signal, tnr_signal_event *event)
{
    route *r = &routes[signal];
    if (!r->waiting)
        return false;
    slot *oldest = NULL;
    for (slot *s = r->slots; s < r->slots + SLOTS; s++)
        if (s->state > FILLING && (!oldest || s->state < oldest->state))
            oldest = s;
    *event = oldest ? oldest->event : (tnr_signal_event){.signal = signal};
    if (oldest)
        atomic_store(&oldest->state, EMPTY);
    r->waiting--;
    return true;
}

static bool may_take(const task *t, int signal)
{
    const route *r = &routes[signal];
    return r->function && !(t->masked_signals & signal_bit(signal)) &&
           (r->target == t->id || !tnr_find_task(r->target));
}

static void offer(task *t, int signal)
{
    if (may_take(t, signal))
        tnr_post(t, PENDING_SIGNALS);
}

static void wake_event_waiters(void)
{
    __atomic_fetch_add(&event_count, 1, __ATOMIC_SEQ_CST);
    tnr_wake(&event_count, SIZE_MAX);
}

void tnr_hand_out_signals(void)
{
    if (!atomic_exchange(&news, false))
        return;
    FOR_EACH_SIGNAL (signal, routed) {
        const route *r = &routes[signal];
        task *target = tnr_find_task(r->target);
        if (!r->waiting)
            continue;
        if (!r->function) {
            wake_event_waiters();
        } else if (target) {
            offer(target, signal);
        } else {
            FOR_EACH_ENTRY (entry, &tnr_tasks)
                offer((task *)entry->value, signal);
        }
    }
}

void tnr_reconsider_signals(void)
{
    uint64_t signals = routed;
    if (signals)
        FOR_EACH_SIGNAL (signal, signals)
            if (routes[signal].waiting)
                announce();
}

bool tnr_any_signal_is_routed(void)
{
    return routed != 0;
}

void tnr_run_host_signal(task *self)
{
    tnr_signal_event event;
    tnr_signal_function *function = NULL;
    void *data = NULL;
    lock_control(self);
    FOR_EACH_SIGNAL (signal, routed) {
        if (!function && may_take(self, signal) && take_event(signal, &event)) {
            function = routes[signal].function;
            data = routes[signal].data;
        }
    }
    /* The bit stays until a look finds nothing, in case this one unwinds. */
    if (!function)
        clear_pending(self, PENDING_SIGNALS);
    unlock_control(self);
    if (function) {
        step_out_of_runtime(&self->thread);
        function(public_of(self), &event, data);
        enter_runtime(&self->thread);
    }
}

void tnr_set_signal_mask(task *self, uint64_t signals)
{
    if (signals == self->masked_signals)
        return;
    lock_control(self);
    self->masked_signals = signals;
    FOR_EACH_SIGNAL (signal, routed)
        if (routes[signal].waiting)
            offer(self, signal);
    unlock_control(self);
}

uint64_t tnr_signal_mask(tnr_thread *self, uint64_t signals)
{
    if (check_caller(self, "mask signals") != TNR_OK)
        return 0;
    uint64_t old = task_of(self)->masked_signals;
    tnr_set_signal_mask(task_of(self), signals);
    tnr_check_interrupts(self);
    return old;
}

static void drop_events(int signal)
{
    for (slot *s = routes[signal].slots; s < routes[signal].slots + SLOTS; s++)
        s->state = EMPTY;
    routes[signal].waiting = 0;
}

/* Called with the world lock. */
static tnr_status catch_signal(int signal)
{
    sigset_t allowed;
    tnr_signals_asynchronous(&allowed);
    if (tnr_handler_of(signal) == on_host_signal)
        return TNR_OK;
    if (signal <= 0 || signal >= NSIG)
        return tnr_fail(TNR_INVALID, "signal %d does not exist", signal);
    if (sigismember(&allowed, signal) != 1)
        return tnr_fail(TNR_INVALID,
                        "signal %d reports faults, or is libc's own; see tnr_enable_traps", signal);
    if (tnr_handler_of(signal))
        return tnr_fail(TNR_INVALID, "signal %d is the stop signal", signal);
    drop_events(signal);
    if (!tnr_handler_install(signal, on_host_signal))
        return tnr_fail(TNR_INVALID, "signal %d cannot be caught", signal);
    return TNR_OK;
}

static tnr_status set_route(tnr_thread *self, int signal, tnr_thread_id target,
                            tnr_signal_function *function, void *data)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "handle a signal");
    if (status == TNR_OK && target != TNR_ANY_THREAD)
        status = tnr_thread_describe(self, target, NULL);
    if (status == TNR_OK)
        status = tnr_timers_start(task_of(self));
    if (status != TNR_OK)
        return status;
    tnr_world_lock(thread_of(self));
    status = catch_signal(signal);
    if (status == TNR_OK) {
        lock_control(NULL);
        routes[signal].target = target;
        routes[signal].function = function;
        routes[signal].data = data;
        routed |= signal_bit(signal);
        wake_event_waiters();
        unlock_control(NULL);
    }
    tnr_world_unlock();
    if (status == TNR_OK) {
        tnr_signals_unblock(signal_bit(signal));
        tnr_reconsider_signals();
    }
    return status;
}

tnr_status tnr_signal_as_interrupt(tnr_thread *self, int signal, tnr_thread_id target,
                                   tnr_signal_function *function, void *data)
{
    return function ? set_route(self, signal, target, function, data)
                    : tnr_fail(TNR_INVALID, "a signal's interrupt needs a function");
}

tnr_status tnr_signal_as_event(tnr_thread *self, int signal)
{
    return set_route(self, signal, TNR_ANY_THREAD, NULL, NULL);
}

static void release(int signal)
{
    tnr_handler_remove(signal);
    routed &= ~signal_bit(signal);
    routes[signal].data = NULL;
}

tnr_status tnr_signal_release(tnr_thread *self, int signal)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "release a signal");
    if (status != TNR_OK)
        return status;
    tnr_world_lock(thread_of(self));
    bool ours = tnr_handler_of(signal) == on_host_signal;
    lock_control(NULL);
    if (ours)
        release(signal);
    wake_event_waiters();
    unlock_control(NULL);
    tnr_world_unlock();
    return ours ? TNR_OK
                : tnr_fail(TNR_INVALID, "signal %d is neither an interrupt nor an event", signal);
}

void tnr_host_signals_close(void)
{
    FOR_EACH_SIGNAL (signal, routed)
        release(signal);
}

static tnr_status try_to_take(task *self, uint64_t signals, tnr_signal_event *event)
{
    bool taken = false;
    int stray = 0;
    lock_control(self);
    FOR_EACH_SIGNAL (signal, signals)
        if (!(routed & signal_bit(signal)) || routes[signal].function)
            stray = signal;
    FOR_EACH_SIGNAL (signal, signals)
        taken = taken || (!stray && take_event(signal, event));
    unlock_control(self);
    if (stray)
        return tnr_fail(TNR_INVALID,
                        "cannot wait for signal %d: call tnr_signal_as_event first, and give a set "
                        "made with TNR_SIGNAL_BIT",
                        stray);
    return taken ? TNR_OK : TNR_TIMED_OUT;
}

tnr_status tnr_signal_wait(tnr_thread *self, uint64_t signals, uint64_t deadline,
                           tnr_signal_event *event)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "wait for a signal");
    if (status != TNR_OK)
        return status;
    if (!signals || !event)
        return tnr_fail(TNR_INVALID, "tnr_signal_wait needs a signal, and a place for the event");
    for (;;) {
        uintptr_t seen = __atomic_load_n(&event_count, __ATOMIC_SEQ_CST);
        status = try_to_take(task_of(self), signals, event);
        if (status != TNR_TIMED_OUT)
            return status;
        if (!tnr_wait_and_deliver(task_of(self), &(word_wait){"a signal", &event_count, seen,
                                                              deadline, .is_for_outside = true}))
            return tnr_report_deadline("a signal");
    }
}

void tnr_visit_signal_data(tnr_visitor *visitor)
{
    uint64_t signals = routed;
    FOR_EACH_SIGNAL (signal, signals)
        visitor->visit(visitor, (word *)&routes[signal].data, TNR_AMBIGUOUS);
}
