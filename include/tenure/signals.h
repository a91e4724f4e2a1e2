/* Host signals such as SIGINT, as interrupts or as events; and sharing handlers with other
 * libraries.
 *
 * Every signal that the kernel delivers is counted, whichever thread it lands on, and handed over
 * once. Sets of signals are words with bit n - 1 for signal n.
 */
#ifndef TENURE_SIGNALS_H
#define TENURE_SIGNALS_H

#include <tenure/thread.h>

TNR_BEGIN_DECLARATIONS

#define TNR_SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* From the siginfo. When more than 64 of one signal are waiting, the rest have only their number.
 */
typedef struct {
    int signal, code;
    int sender;  /* a process: for SIGCHLD, the child */
    int status;  /* of that child */
    void *value; /* from sigqueue */
} tnr_signal_event;

typedef void tnr_signal_function(tnr_thread *self, const tnr_signal_event *event, void *data);

/* Has the signal interrupt a thread with function(its record, the event, data). With
 * TNR_ANY_THREAD, and after the thread has ended, any thread that does not mask the signal takes
 * it. `data` may be a reference. A later call for the same signal replaces this one. */
TNR_API tnr_status tnr_signal_as_interrupt(tnr_thread *self, int signal, tnr_thread_id target,
                                           tnr_signal_function *function, void *data);

/* Has the signal kept for tnr_signal_wait. */
TNR_API tnr_status tnr_signal_as_event(tnr_thread *self, int signal);

/* Takes one event of any of these signals. Waits. */
TNR_API tnr_status tnr_signal_wait(tnr_thread *self, uint64_t signals, uint64_t deadline,
                                   tnr_signal_event *event);

/* Puts the earlier handler back, and drops the events that are waiting. */
TNR_API tnr_status tnr_signal_release(tnr_thread *self, int signal);

/* Sets the signals that do not interrupt this thread, and returns the old set. They wait until they
 * are unmasked. The kernel's mask is not touched, so child processes do not inherit it. Unwinds. */
TNR_API uint64_t tnr_signal_mask(tnr_thread *self, uint64_t signals);

/* Checks that each handler that the runtime installed is still there, with its flags, and puts back
 * those that are not. A handler that had replaced one then gets the signals that are not the
 * runtime's. Returns the set that was repaired, and if that is not empty, describes the first in
 * tnr_error_message. Blocks. */
TNR_API uint64_t tnr_repair_handlers(tnr_thread *self);

TNR_END_DECLARATIONS

#endif
