/* A waiter counts itself in its bucket and then reads the word. A waker changes the word and then
 * reads the count. So either the waiter does not sleep, or the waker takes the lock and finds it.
 */
#include "control/wait.h"

#include <string.h>

#include "control/delivery.h"
#include "control/priority.h"
#include "platform/error.h"
#include "thread/sleep.h"

enum {
    BUCKET_BITS = 10
};

typedef struct {
    waiter link;
    atomic_bool woken; /* and off the list */
} word_waiter;

typedef struct {
    _Alignas(CACHE_LINE) futex_lock lock;
    _Atomic size_t count;
    wait_queue waiters;
} bucket;

static bucket buckets[1 << BUCKET_BITS];

static bucket *bucket_of(const uintptr_t *address)
{
    return &buckets[(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static void remove_waiter(bucket *b, const waiter *w)
{
    unlink_waiter(&b->waiters, w);
    /* The lock orders writers, and a waker that reads too much only takes the lock for nothing. */
    atomic_store_explicit(&b->count, b->count - 1, memory_order_relaxed);
}

static bool enqueue(bucket *b, waiter *w, uintptr_t expected)
{
    tnr_atomic_begin(&w->thread->public);
    take_lock(&b->lock);
    link_waiter(&b->waiters, w);
    atomic_fetch_add(&b->count, 1);
    bool unchanged = __atomic_load_n((const uintptr_t *)w->address, __ATOMIC_SEQ_CST) == expected;
    if (!unchanged)
        remove_waiter(b, w);
    drop_lock(&b->lock);
    tnr_atomic_end(&w->thread->public);
    return unchanged;
}

/* False if it was woken first. */
static bool withdraw(bucket *b, word_waiter *w)
{
    tnr_atomic_begin(&w->link.thread->public);
    take_lock(&b->lock);
    bool waiting = !atomic_load(&w->woken);
    if (waiting)
        remove_waiter(b, &w->link);
    drop_lock(&b->lock);
    tnr_atomic_end(&w->link.thread->public);
    return waiting;
}

wait_result tnr_await(task *self, wait_note *note, const atomic_bool *done, int priority,
                      uint64_t deadline)
{
    note->is_endless &= deadline == TNR_FOREVER && !self->timeouts;
    note->is_interruptible = wait_is_interruptible(self);
    TNR_SIGNAL_FENCE();
    self->thread.waiting = note;
    wait_result result = WAIT_WOKEN;
    while (result == WAIT_WOKEN && !atomic_load(done)) {
        if (deadline != TNR_FOREVER && tnr_now() >= deadline)
            result = WAIT_TIMED_OUT;
        else if (self->priority != priority ||
                 (pending_interrupts(&self->thread) && tnr_wait_is_interrupted(self)))
            result = WAIT_INTERRUPTED;
        else
            tnr_thread_sleep(&self->thread, deadline);
    }
    self->thread.waiting = NULL;
    return result;
}

wait_result tnr_wait_on(task *self, const word_wait *wait)
{
    bucket *b = bucket_of(wait->address);
    word_waiter w = {
        .link = {.address = wait->address, .thread = &self->thread, .priority = self->priority}};
    if (!enqueue(b, &w.link, wait->expected))
        return WAIT_WOKEN;
    if (wait->holder == wait->address && wait->deadline)
        tnr_lend_priority(self, wait->holder, wait->expected);
    wait_note note = {wait->what, &w.link.address, .count = 1, .holder = wait->holder,
                      .is_endless = !wait->is_for_outside};
    wait_result result = tnr_await(self, &note, &w.woken, w.link.priority, wait->deadline);
    return result == WAIT_WOKEN || withdraw(b, &w) ? result : WAIT_WOKEN;
}

bool tnr_wait_and_deliver(task *self, const word_wait *wait)
{
    wait_result result = tnr_wait_on(self, wait);
    if (result != WAIT_WOKEN)
        tnr_deliver_in_wait(self);
    return result != WAIT_TIMED_OUT;
}

static waiter *next_on(const uintptr_t *address, waiter *w)
{
    while (w && w->address != address)
        w = w->next;
    return w;
}

void tnr_wake(const uintptr_t *address, size_t count)
{
    bucket *b = bucket_of(address);
    if (!atomic_load(&b->count))
        return;
    thread *last = NULL;
    take_lock(&b->lock);
    for (waiter *w = b->waiters.first, *next; count-- && (w = next_on(address, w)); w = next) {
        next = w->next;
        if (last)
            tnr_thread_wake(last);
        last = w->thread;
        remove_waiter(b, w);
        /* From here on it may be gone, but not its record. Pairs with the load in tnr_await, and
         * the wake-up orders it before the waiter's next sleep. */
        atomic_store_explicit(&((word_waiter *)w)->woken, true, memory_order_release);
    }
    drop_lock(&b->lock);
    /* Mostly the only one, which would otherwise wake to find the lock held. */
    if (last)
        tnr_thread_wake(last);
}

int tnr_highest_waiting(const uintptr_t *address)
{
    bucket *b = bucket_of(address);
    take_lock(&b->lock);
    const waiter *w = next_on(address, b->waiters.first);
    int priority = w ? w->priority : TNR_LOWEST_PRIORITY;
    drop_lock(&b->lock);
    return priority;
}

void tnr_forget_waiters(void)
{
    for (bucket *b = buckets; b < buckets + COUNT_OF(buckets); b++)
        if (b->lock.state || b->count || b->waiters.first)
            memset(b, 0, sizeof *b);
}

tnr_status tnr_report_deadline(const char *waited_for)
{
    return tnr_fail(TNR_TIMED_OUT, "the deadline passed while waiting for %s", waited_for);
}

void tnr_sleep_in_runtime(task *self, uint64_t deadline)
{
    static const atomic_bool never;
    wait_note note = {deadline == TNR_FOREVER ? "ever" : "a time", .is_endless = true};
    wait_result result = WAIT_INTERRUPTED;
    for (deliver_in_wait(self); result != WAIT_TIMED_OUT; deliver_in_wait(self))
        result = tnr_await(self, &note, &never, self->priority, deadline);
}

tnr_status tnr_sleep_until(tnr_thread *self, uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "sleep");
    if (status == TNR_OK)
        tnr_sleep_in_runtime(task_of(self), deadline);
    return status;
}
