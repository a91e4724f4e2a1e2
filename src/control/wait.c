/* A waiter counts itself in its bucket and then reads the word. A waker changes the word and then
 * reads the count. So either the waiter does not sleep, or the waker takes the lock and finds it.
 */
#include "control/wait.h"

#include <poll.h>
#include <string.h>

#include "control/delivery.h"
#include "platform/error.h"
#include "thread/sleep.h"

enum {
    BUCKET_BITS = 10
};

typedef struct waiter {
    struct waiter *next, *previous;
    const uintptr_t *address;
    thread *thread;
    atomic_bool woken; /* and off the list */
} waiter;

typedef struct {
    _Alignas(CACHE_LINE) futex_lock lock;
    _Atomic size_t count;
    waiter *first, *last;
} bucket;

static bucket buckets[1 << BUCKET_BITS];

static bucket *bucket_of(const uintptr_t *address)
{
    return &buckets[(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static void unlink_waiter(bucket *b, const waiter *w)
{
    *(w->previous ? &w->previous->next : &b->first) = w->next;
    *(w->next ? &w->next->previous : &b->last) = w->previous;
    atomic_fetch_sub(&b->count, 1);
}

static bool enqueue(bucket *b, waiter *w, uintptr_t expected)
{
    tnr_atomic_begin(&w->thread->public);
    take_lock(&b->lock);
    w->previous = b->last;
    *(b->last ? &b->last->next : &b->first) = w;
    b->last = w;
    atomic_fetch_add(&b->count, 1);
    bool unchanged = __atomic_load_n(w->address, __ATOMIC_SEQ_CST) == expected;
    if (!unchanged)
        unlink_waiter(b, w);
    drop_lock(&b->lock);
    tnr_atomic_end(&w->thread->public);
    return unchanged;
}

/* False if it was woken first. */
static bool withdraw(bucket *b, waiter *w)
{
    tnr_atomic_begin(&w->thread->public);
    take_lock(&b->lock);
    bool waiting = !atomic_load(&w->woken);
    if (waiting)
        unlink_waiter(b, w);
    drop_lock(&b->lock);
    tnr_atomic_end(&w->thread->public);
    return waiting;
}

wait_result tnr_wait_on(task *self, const uintptr_t *address, uintptr_t expected, uint64_t deadline)
{
    bucket *b = bucket_of(address);
    waiter w = {.address = address, .thread = &self->thread};
    if (!enqueue(b, &w, expected))
        return WAIT_WOKEN;
    while (!atomic_load(&w.woken)) {
        bool interrupted = tnr_wait_is_interrupted(self);
        bool late = deadline != TNR_FOREVER && tnr_now() >= deadline;
        if (!interrupted && !late)
            tnr_thread_sleep(&self->thread, deadline);
        else if (withdraw(b, &w))
            return late ? WAIT_TIMED_OUT : WAIT_INTERRUPTED;
    }
    return WAIT_WOKEN;
}

bool tnr_wait_and_deliver(task *self, const uintptr_t *address, uintptr_t expected,
                          uint64_t deadline)
{
    wait_result result = tnr_wait_on(self, address, expected, deadline);
    if (result != WAIT_WOKEN)
        tnr_deliver_in_wait(self);
    return result != WAIT_TIMED_OUT;
}

void tnr_wake(const uintptr_t *address, size_t count)
{
    bucket *b = bucket_of(address);
    if (!atomic_load(&b->count))
        return;
    thread *last = NULL;
    take_lock(&b->lock);
    for (waiter *w = b->first, *next; w && count; w = next) {
        next = w->next;
        if (w->address != address)
            continue;
        if (last)
            tnr_thread_wake(last);
        last = w->thread;
        unlink_waiter(b, w);
        atomic_store(&w->woken, true); /* from here on it may be gone, but not its record */
        count--;
    }
    drop_lock(&b->lock);
    /* Mostly the only one, which would otherwise wake to find the lock held. */
    if (last)
        tnr_thread_wake(last);
}

void tnr_forget_waiters(void)
{
    for (bucket *b = buckets; b < buckets + COUNT_OF(buckets); b++)
        if (b->lock.state || b->count || b->first)
            memset(b, 0, sizeof *b);
}

tnr_status tnr_report_deadline(const char *waited_for)
{
    return tnr_fail(TNR_TIMED_OUT, "the deadline passed while waiting for %s", waited_for);
}

tnr_status tnr_sleep_until(tnr_thread *self, uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "sleep");
    if (status != TNR_OK)
        return status;
    for (tnr_deliver_in_wait(task_of(self)); tnr_now() < deadline;
         tnr_deliver_in_wait(task_of(self)))
        tnr_thread_sleep(thread_of(self), deadline);
    return TNR_OK;
}

tnr_status tnr_wait_for_descriptor(tnr_thread *self, int descriptor, short events,
                                   uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "wait for a descriptor");
    if (status != TNR_OK)
        return status;
    short found;
    do {
        tnr_deliver_in_wait(task_of(self));
        found = (short)(descriptor < 0
                            ? POLLNVAL
                            : tnr_thread_poll(thread_of(self), descriptor, events, deadline));
    } while (!found && tnr_now() < deadline);
    if (found & POLLNVAL)
        return tnr_fail(TNR_INVALID, "cannot wait for descriptor %d, which is not open",
                        descriptor);
    return found ? TNR_OK : tnr_report_deadline("a descriptor");
}
