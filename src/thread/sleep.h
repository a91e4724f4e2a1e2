/* A thread sleeps on its own record, whatever it is waiting for. */
#pragma once

#include "thread/record.h"

/* Values of thread.wakeup. */
enum {
    AWAKE,
    WOKEN,
    ASLEEP,
    POLLING,  /* the stop signal wakes it */
    SUSPENDED /* a fiber that has left its carrier; whoever changes this resumes it */
};

/* Sleeps, parked or suspended, until a wake-up or the deadline. A wake-up that came since the last
 * sleep counts, so the caller tests what it is waiting for in a loop. */
void tnr_thread_sleep(thread *self, uint64_t deadline);

/* The same for one that cannot suspend, but a descriptor ends it too. Returns the events that it
 * has. */
short tnr_thread_poll(thread *self, int descriptor, short events, uint64_t deadline);

/* The caller is pseudo-atomic, is not attached, or holds the world lock. */
void tnr_thread_wake(thread *t);
