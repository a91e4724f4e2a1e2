/* Threads wait in a binary heap, ordered by when they are next due for a look.
 *
 * A timeout that does not fire takes no lock and makes no system call. The thread stores its
 * deadline and then reads when it is due; only if that is later does it move itself up. The timer
 * thread, when the time comes, first takes the thread out and then reads the deadline that it has
 * by then. One of the two sees the other's store. So a thread is never due later than its deadline,
 * and a stale entry costs one look.
 */
#include "control/timers.h"

#include <string.h>

#include "control/frames.h"
#include "control/host_signals.h"
#include "control/registry.h"
#include "control/traps.h"
#include "platform/error.h"
#include "platform/memory.h"
#include "platform/native_thread.h"
#include "thread/sleep.h"
#include "thread/world.h"

#define FIRST_RETRY (50 * TNR_MICROSECOND)
#define LONGEST_RETRY TNR_MILLISECOND
#define IDLE_RETRY (10 * TNR_MILLISECOND) /* for a thread that will look for itself */
#define TIMER_STACK (64 * KB)

static struct {
    task **heap; /* from index 1 */
    size_t count, capacity;
    uint64_t asleep_until;

    _Atomic uint32_t summons;
    atomic_bool running, dismissed;
    pthread_t thread;
} timers;

void tnr_timers_summon(void)
{
    atomic_fetch_add(&timers.summons, 1);
    tnr_futex_wake(&timers.summons, 1);
}

bool tnr_timers_reserve(size_t count)
{
    count += tnr_fiber_chunk_count() * CHUNK_SLOTS + CHUNK_SLOTS;
    if (count < timers.capacity)
        return true;
    size_t capacity = max_size(2 * count, tnr_page_size() / sizeof(task *));
    task **heap =
        tnr_memory_grow(timers.heap, timers.capacity * sizeof(task *), capacity * sizeof(task *));
    if (heap) {
        timers.heap = heap;
        timers.capacity = capacity;
    }
    return heap != NULL;
}

static void place(task *t, size_t position)
{
    timers.heap[position] = t;
    t->timer_position = position;
}

/* Puts a task where it belongs, starting from a vacant position. */
static void settle(task *t, size_t at)
{
    for (; at > 1 && t->due < timers.heap[at / 2]->due; at /= 2)
        place(timers.heap[at / 2], at);
    for (size_t child; (child = 2 * at) <= timers.count; at = child) {
        child += child < timers.count && timers.heap[child + 1]->due < timers.heap[child]->due;
        if (t->due <= timers.heap[child]->due)
            break;
        place(timers.heap[child], at);
    }
    place(t, at);
}

void tnr_timers_forget(task *t)
{
    size_t position = t->timer_position;
    t->timer_position = 0;
    atomic_store(&t->due, TNR_FOREVER);
    if (position && position != timers.count--)
        settle(timers.heap[timers.count + 1], position);
}

static void look_by(task *t, uint64_t time)
{
    if (time >= t->due)
        return;
    atomic_store(&t->due, time);
    settle(t, t->timer_position ? t->timer_position : ++timers.count);
    if (time < timers.asleep_until) {
        timers.asleep_until = 0;
        tnr_timers_summon();
    }
}

static void publish(task *self, _Atomic uint64_t *place, uint64_t time)
{
    atomic_store(place, time);
    if (time < atomic_load(&self->due)) {
        lock_control(self);
        look_by(self, time);
        unlock_control(self);
    }
}

void tnr_set_alarm(task *self, uint64_t time)
{
    publish(self, &self->alarm, time);
}

void tnr_update_deadline(task *self)
{
    uint64_t deadline = self->timeouts ? self->timeouts->earliest : TNR_FOREVER;
    /* Other threads take it as a hint. */
    atomic_store_explicit(&self->timeout_level,
                          self->timeouts ? self->timeouts->interrupts_disabled : 0,
                          memory_order_relaxed);
    publish(self, &self->deadline, deadline);
}

/* Returns whether it sent the signal. The counts are only hints, since there will be another try.
 */
static bool prod(task *t)
{
    const tnr_thread *state = public_of(t);
    uint32_t tolerated = pending_interrupts(&t->thread) & PENDING_TIMEOUT ? t->timeout_level : 0;
    if (__atomic_load_n(&state->interrupts_disabled, __ATOMIC_RELAXED) > tolerated ||
        __atomic_load_n(&state->foreign_depth, __ATOMIC_RELAXED))
        return false;
    set_interrupted(&t->thread, INTERRUPTED_BY_RUNTIME);
    tnr_nudge(&t->thread);
    return true;
}

void tnr_post(task *t, uint32_t bits)
{
    /* If the bit is set already, the thread has been told, and will be again. */
    if (bits == PENDING_FUNCTIONS && pending_interrupts(&t->thread) & bits)
        return;
    set_pending(t, bits);
    tnr_thread_wake(&t->thread);
    prod(t);
    t->retry_interval = FIRST_RETRY;
    look_by(t, tnr_after(FIRST_RETRY));
}

static void look_at(task *t, uint64_t now)
{
    tnr_timers_forget(t);
    if (__atomic_load_n(&t->ended, __ATOMIC_SEQ_CST))
        return;
    uint64_t alarm = atomic_load(&t->alarm), deadline = atomic_load(&t->deadline);
    if (alarm <= now)
        tnr_thread_wake(&t->thread);
    else
        look_by(t, alarm);
    if (deadline <= now && !(pending_interrupts(&t->thread) & PENDING_TIMEOUT)) {
        tnr_post(t, PENDING_TIMEOUT);
    } else if (pending_interrupts(&t->thread) & ~(uint32_t)PENDING_PREEMPTION) {
        uint64_t longest = prod(t) ? LONGEST_RETRY : IDLE_RETRY;
        uint64_t interval = t->retry_interval + t->retry_interval / 8 + FIRST_RETRY / 8;
        t->retry_interval = interval < longest ? interval : longest;
        look_by(t, now + t->retry_interval);
    }
    if (deadline > now)
        look_by(t, deadline);
}

static bool retire_if_deserted(void)
{
    if (!tnr_world_is_deserted)
        return false;
    tnr_world_lock(NULL);
    /* The finalizer thread may still need it. */
    bool deserted = tnr_world_is_deserted && !tnr_tasks.count;
    if (deserted) {
        pthread_detach(timers.thread);
        atomic_store(&timers.running, false);
    }
    tnr_world_unlock();
    return deserted;
}

static void *run_timers(void *unused)
{
    tnr_native_set_name("tenure timers");
    tnr_native_be_prompt();
    for (;;) {
        uint32_t summons = atomic_load(&timers.summons);
        if (atomic_load(&timers.dismissed) || retire_if_deserted())
            return unused;
        tnr_prepare_stepping();
        lock_control(NULL);
        timers.asleep_until = 0;
        tnr_hand_out_signals();
        for (uint64_t now = tnr_now(); timers.count && timers.heap[1]->due <= now;)
            look_at(timers.heap[1], now);
        uint64_t next = timers.asleep_until = timers.count ? timers.heap[1]->due : TNR_FOREVER;
        unlock_control(NULL);
        tnr_futex_wait(&timers.summons, summons, next);
    }
}

tnr_status tnr_timers_start(task *self)
{
    if (atomic_load(&timers.running))
        return TNR_OK;
    /* The lock blocks signals, which the thread inherits, and keeps a stop from catching us in
     * malloc. */
    int error = 0;
    tnr_world_lock(&self->thread);
    if (!atomic_load(&timers.running))
        error =
            tnr_native_spawn(&timers.thread, tnr_native_stack_size(TIMER_STACK), run_timers, NULL);
    atomic_store(&timers.running, !error);
    tnr_world_unlock();
    return error ? tnr_fail(TNR_NO_MEMORY, "cannot start the timer thread: %s", strerror(error))
                 : TNR_OK;
}

void tnr_timers_forget_thread(void)
{
    while (timers.count)
        tnr_timers_forget(timers.heap[timers.count]);
    atomic_store(&timers.running, false);
}

void tnr_timers_close(void)
{
    if (atomic_load(&timers.running)) {
        atomic_store(&timers.dismissed, true);
        tnr_timers_summon();
        pthread_join(timers.thread, NULL);
    }
    tnr_memory_unmap(timers.heap, timers.capacity * sizeof(task *));
    timers = (__typeof__(timers)){0};
}
