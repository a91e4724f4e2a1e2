/* Input and output that holds up only the calling fiber or thread.
 *
 * Descriptors may be blocking or not, and need no registration. A failure of the system call is
 * TNR_IO_ERROR, with errno set. To end a wait from elsewhere, use shutdown(2) or an interrupt: as
 * with poll, closing the descriptor does not.
 */
#ifndef TENURE_IO_H
#define TENURE_IO_H

#include <sys/types.h>

#include <tenure/timeout.h>

TNR_BEGIN_DECLARATIONS

/* Waits until a descriptor has one of poll's `events`, or an error or hang-up. Waits. */
TNR_API tnr_status tnr_wait_for_descriptor(tnr_thread *self, int descriptor, short events,
                                           uint64_t deadline);

/* Reads what is there, once there is any. A `length` of zero is the end of the input. Waits. */
TNR_API tnr_status tnr_read(tnr_thread *self, int descriptor, void *buffer, size_t size,
                            uint64_t deadline, size_t *length);

/* Writes all of the buffer. `length` may be null, and is kept up to date with how much has gone,
 * even if the call fails or unwinds. A socket raises no SIGPIPE. Waits. */
TNR_API tnr_status tnr_write(tnr_thread *self, int descriptor, const void *buffer, size_t size,
                             uint64_t deadline, size_t *length);

/* Makes the listener non-blocking. The connection is closed on exec. Waits. */
TNR_API tnr_status tnr_accept(tnr_thread *self, int listener, uint64_t deadline, int *connection);

struct sockaddr;

/* After a failure, a deadline or unwinding, close the socket. Waits. */
TNR_API tnr_status tnr_connect(tnr_thread *self, int socket, const struct sockaddr *address,
                               size_t address_size, uint64_t deadline);

/* Waits for a child process to end, and reaps it. `status` is null, or gets what waitpid gives.
 * Waits. */
TNR_API tnr_status tnr_wait_for_child(tnr_thread *self, pid_t child, uint64_t deadline,
                                      int *status);

TNR_END_DECLARATIONS

#endif
