/* Deadlines, sleeping and timeouts. Times are nanoseconds on the monotonic clock.
 *
 * Every wait takes a deadline, and returns TNR_TIMED_OUT once that has passed. A deadline of zero
 * only tries. A wait runs the interrupts that arrive, and then goes on: no signal ends it early.
 */
#ifndef TENURE_TIMEOUT_H
#define TENURE_TIMEOUT_H

#include <tenure/record.h>
#include <tenure/status.h>

TNR_BEGIN_DECLARATIONS

#define TNR_MICROSECOND UINT64_C(1000)
#define TNR_MILLISECOND UINT64_C(1000000)
#define TNR_SECOND UINT64_C(1000000000)
#define TNR_FOREVER UINT64_MAX

/* The present, and the deadline that is `duration` from it. Signal-safe. */
TNR_API uint64_t tnr_now(void);
TNR_API uint64_t tnr_after(uint64_t duration);

/* Waits. */
TNR_API tnr_status tnr_sleep_until(tnr_thread *self, uint64_t deadline);

/* Calls body(self, argument), and stores what it returns unless `result` is null. If that takes
 * longer than `duration`, an interrupt raises TNR_TIMEOUT; unless a handler resumes or throws, the
 * body is then unwound and this returns TNR_TIMED_OUT. Timeouts nest. */
TNR_API tnr_status tnr_with_timeout(tnr_thread *self, uint64_t duration, tnr_function *body,
                                    void *argument, void **result);

TNR_END_DECLARATIONS

#endif
