/* A thread sleeps on its own record, whatever it is waiting for. */
#pragma once

#include "thread/record.h"

/* Sleeps, parked, until a wake-up or the deadline. A wake-up that came since the last sleep counts,
 * so the caller tests what it is waiting for in a loop. */
void tnr_thread_sleep(thread *self, uint64_t deadline);

/* The same, but a descriptor ends it too. Returns the events that it has. */
short tnr_thread_poll(thread *self, int descriptor, short events, uint64_t deadline);

/* Takes no lock. */
void tnr_thread_wake(thread *t);
