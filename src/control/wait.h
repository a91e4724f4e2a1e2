/* Waiting for a word to change: a futex whose waiters sleep on their own records. A waiter has the
 * word's address on its stack, so a word in the heap stays where it is. */
#pragma once

#include "control/task.h"

typedef enum {
    WAIT_WOKEN, /* or the word had changed already */
    WAIT_TIMED_OUT,
    WAIT_INTERRUPTED /* and not woken, so it may unwind without owing anyone a wake-up */
} wait_result;

/* Called one level into the runtime, or more for a wait that nothing interrupts. */
wait_result tnr_wait_on(task *self, const uintptr_t *address, uintptr_t expected,
                        uint64_t deadline);

/* The same, but it runs interrupts. False if the deadline has passed; otherwise look again. */
bool tnr_wait_and_deliver(task *self, const uintptr_t *address, uintptr_t expected,
                          uint64_t deadline);

/* Wakes up to `count` waiters, oldest first, after a sequentially consistent change of the word.
 * The caller is pseudo-atomic, is not attached, or holds the world lock. */
void tnr_wake(const uintptr_t *address, size_t count);

/* In the child of a fork. */
void tnr_forget_waiters(void);

tnr_status tnr_report_deadline(const char *waited_for);
