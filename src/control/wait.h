/* Waiting, and above all for a word to change: a futex whose waiters sleep on their own records. A
 * waiter has the word's address on its stack, so a word in the heap stays where it is. */
#pragma once

#include "control/task.h"

typedef enum {
    WAIT_WOKEN, /* or the word had changed already */
    WAIT_TIMED_OUT,
    /* Or its priority changed. It was not woken, so it may unwind without owing anyone a wake-up.
     */
    WAIT_INTERRUPTED
} wait_result;

typedef struct waiter {
    struct waiter *next, *previous;
    const void *address;
    thread *thread;
    int priority;
} waiter;

/* By priority, and then oldest first. */
typedef struct {
    waiter *first, *last;
} wait_queue;

static inline void link_waiter(wait_queue *queue, waiter *w)
{
    w->next = NULL;
    for (w->previous = queue->last; w->previous && w->previous->priority < w->priority;
         w->previous = w->previous->previous)
        w->next = w->previous;
    *(w->previous ? &w->previous->next : &queue->first) = w;
    *(w->next ? &w->next->previous : &queue->last) = w;
}

static inline void unlink_waiter(wait_queue *queue, const waiter *w)
{
    *(w->previous ? &w->previous->next : &queue->first) = w->next;
    *(w->next ? &w->next->previous : &queue->last) = w->previous;
}

/* All waits are called one level into the runtime, or more for one that nothing interrupts. */

/* Sleeps until a flag is set, for a caller that has queued itself with this priority. It fills in
 * what follows from the deadline and the caller's state in the note. */
wait_result tnr_await(task *self, wait_note *note, const atomic_bool *done, int priority,
                      uint64_t deadline);

typedef struct {
    const char *what;
    const uintptr_t *address;
    uintptr_t expected;
    uint64_t deadline;
    /* As in a wait note. If it is the word itself, the holder inherits the waiter's priority. */
    const uintptr_t *holder;
    bool is_for_outside; /* something other than a thread will change the word */
} word_wait;

wait_result tnr_wait_on(task *self, const word_wait *wait);

/* The same, but it runs interrupts. False if the deadline has passed; otherwise look again. */
bool tnr_wait_and_deliver(task *self, const word_wait *wait);

void tnr_sleep_in_runtime(task *self, uint64_t deadline);

/* These two are for a caller that is pseudo-atomic, is not attached, or holds the world lock. The
 * first wakes up to `count` waiters, after a sequentially consistent change of the word. */
void tnr_wake(const uintptr_t *address, size_t count);
int tnr_highest_waiting(const uintptr_t *address);

/* In the child of a fork. */
void tnr_forget_waiters(void);

tnr_status tnr_report_deadline(const char *waited_for);
