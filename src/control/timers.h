/* The timer thread, which starts when it is first needed. It fires timeouts, wakes fibers, signals
 * again the threads whose interrupts are still pending, and hands out host signals. It is not
 * attached, and never touches the heap. */
#pragma once

#include "control/task.h"

/* Called in the runtime, outside any section. */
tnr_status tnr_timers_start(task *self);
void tnr_timers_close(void);

/* In the child of a fork: the thread is gone, and so is all that it was to do. */
void tnr_timers_forget_thread(void);

/* Has it look for host signals. Signal-safe. */
void tnr_timers_summon(void);

/* Publishes the deadline of the thread's innermost timeout frame. */
void tnr_update_deadline(task *self);

/* Has a fiber woken at this time. To call that off, it just stores TNR_FOREVER. */
void tnr_set_alarm(task *self, uint64_t time);

/* The rest need the control lock. */

/* Makes an interrupt pending, and sees that it is delivered. */
void tnr_post(task *t, uint32_t bits);

/* Makes room for this many kernel threads, and for the chunks of fibers and one more, so that
 * nothing else here can fail. */
bool tnr_timers_reserve(size_t count);
void tnr_timers_forget(task *t);
