/* Each call is tried in a way that cannot block, and waits for its descriptor if it would have.
 * Only sockets, and pipes on newer kernels, have such a way whatever their mode. Other files are
 * waited for first, and then read or written in a blocking call. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tenure/io.h>

#include "control/delivery.h"
#include "control/frames.h"
#include "control/wait.h"
#include "fiber/poller.h"
#include "platform/error.h"
#include "thread/sleep.h"
#include "thread/world.h"

#define LOCAL_BACKLOG_RETRY TNR_MILLISECOND

static tnr_status report(int error, const char *action, int number)
{
    tnr_fail(TNR_IO_ERROR, "cannot %s %d: %s", action, number, strerror(error));
    errno = error;
    return TNR_IO_ERROR;
}

static bool has_passed(uint64_t deadline)
{
    return deadline != TNR_FOREVER && tnr_now() >= deadline;
}

/* It may return early. */
static tnr_status await_events(task *self, int descriptor, short events, uint64_t deadline)
{
    int error = has_passed(deadline) ? ETIMEDOUT : 0;
    if (!error && self->thread.can_suspend)
        error = tnr_poller_wait(self, descriptor, events, deadline, true);
    else if (!error)
        tnr_thread_poll(&self->thread, descriptor, events, deadline);
    if (error == ETIMEDOUT)
        return tnr_report_deadline("a descriptor");
    return error ? report(error, "wait for descriptor", descriptor) : TNR_OK;
}

static tnr_status wait_for(task *self, int descriptor, short events, uint64_t deadline)
{
    for (;;) {
        deliver_in_wait(self);
        struct pollfd wanted = {descriptor, events, 0};
        int saved_errno = errno;
        poll(&wanted, 1, 0);
        errno = saved_errno;
        if (descriptor < 0 || wanted.revents & POLLNVAL)
            return tnr_fail(TNR_INVALID, "cannot wait for descriptor %d, which is not open",
                            descriptor);
        tnr_status status =
            wanted.revents ? TNR_OK : await_events(self, descriptor, events, deadline);
        if (wanted.revents || status != TNR_OK)
            return status;
    }
}

tnr_status tnr_wait_for_descriptor(tnr_thread *self, int descriptor, short events,
                                   uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "wait for a descriptor");
    return status == TNR_OK ? wait_for(task_of(self), descriptor, events, deadline) : status;
}

typedef struct {
    int descriptor;
    bool writes;
    char *buffer;
    size_t size;
    ssize_t result;
} transfer;

static void *transfer_blocking(void *argument)
{
    transfer *t = argument;
    t->result = t->writes ? write(t->descriptor, t->buffer, t->size)
                          : read(t->descriptor, t->buffer, t->size);
    return NULL;
}

static tnr_status transfer_with_file(task *self, transfer *t, uint64_t deadline)
{
    struct stat file = {0};
    fstat(t->descriptor, &file);
    if (!S_ISREG(file.st_mode) && !S_ISBLK(file.st_mode)) {
        const struct iovec part = {t->buffer, t->size};
        t->result = (t->writes ? pwritev2 : preadv2)(t->descriptor, &part, 1, -1, RWF_NOWAIT);
        if (t->result >= 0 || errno != EOPNOTSUPP)
            return TNR_OK;
    }
    int flags = S_ISREG(file.st_mode) ? 0 : fcntl(t->descriptor, F_GETFL);
    /* One that is open only the other way would never be ready, and the call will say so. */
    if (!S_ISREG(file.st_mode) && (flags & O_ACCMODE) != (t->writes ? O_RDONLY : O_WRONLY)) {
        tnr_status status = wait_for(self, t->descriptor, t->writes ? POLLOUT : POLLIN, deadline);
        if (status != TNR_OK)
            return status;
        /* No more is sure to fit. */
        if (t->writes && !(flags & O_NONBLOCK))
            t->size = min_size(t->size, PIPE_BUF);
    }
    call_blocking(&self->thread, transfer_blocking, t);
    return TNR_OK;
}

/* Reads or writes once, and leaves the count in `result`. */
static tnr_status transfer_some(task *self, transfer *t, uint64_t deadline)
{
    for (tnr_status status = TNR_OK;;) {
        deliver_in_wait(self);
        t->result = t->writes ? send(t->descriptor, t->buffer, t->size, MSG_DONTWAIT | MSG_NOSIGNAL)
                              : recv(t->descriptor, t->buffer, t->size, MSG_DONTWAIT);
        if (t->result < 0 && errno == EAGAIN && !t->writes && self->thread.can_suspend)
            tnr_note_early_read(t->descriptor);
        else if (t->result < 0 && errno == ENOTSOCK)
            status = transfer_with_file(self, t, deadline);
        if (t->result >= 0 || status != TNR_OK)
            return status;
        if (errno == EAGAIN)
            status = await_events(self, t->descriptor, t->writes ? POLLOUT : POLLIN, deadline);
        else if (errno != EINTR)
            status = report(errno, t->writes ? "write to descriptor" : "read from descriptor",
                            t->descriptor);
        if (status != TNR_OK)
            return status;
    }
}

tnr_status tnr_read(tnr_thread *self, int descriptor, void *buffer, size_t size, uint64_t deadline,
                    size_t *length)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "read");
    if (status != TNR_OK)
        return status;
    if (!length || !size)
        return tnr_fail(TNR_INVALID, "tnr_read needs room for a byte, and a place for the length");
    *length = 0;
    if (thread_of(self)->can_suspend && deadline && tnr_read_would_be_early(descriptor) &&
        tnr_poller_wait(task_of(self), descriptor, POLLIN, deadline, false) == EBADF)
        return report(EBADF, "read from descriptor", descriptor);
    transfer t = {descriptor, false, buffer, size, 0};
    status = transfer_some(task_of(self), &t, deadline);
    *length = status == TNR_OK ? (size_t)t.result : 0;
    return status;
}

tnr_status tnr_write(tnr_thread *self, int descriptor, const void *buffer, size_t size,
                     uint64_t deadline, size_t *length)
{
    IN_RUNTIME;
    size_t own_length, *written = length ? length : &own_length;
    tnr_status status = check_may_wait(self, "write");
    *written = 0;
    /* At least once, since a datagram may be empty. */
    for (bool more = status == TNR_OK; more; more = status == TNR_OK && *written < size) {
        transfer t = {descriptor, true, (char *)buffer + *written, size - *written, 0};
        status = transfer_some(task_of(self), &t, deadline);
        *written += status == TNR_OK ? (size_t)t.result : 0;
    }
    return status;
}

/* Returns the flags that it had, or -1. */
static int make_non_blocking(int descriptor)
{
    int flags = fcntl(descriptor, F_GETFL);
    return flags < 0 || flags & O_NONBLOCK || fcntl(descriptor, F_SETFL, flags | O_NONBLOCK) == 0
               ? flags
               : -1;
}

tnr_status tnr_accept(tnr_thread *self, int listener, uint64_t deadline, int *connection)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "accept");
    if (status == TNR_OK && !connection)
        return tnr_fail(TNR_INVALID, "tnr_accept needs a place for the connection");
    if (status == TNR_OK &&
        (getsockopt(listener, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}) != 0 ||
         make_non_blocking(listener) < 0))
        return report(errno, "accept on descriptor", listener);
    while (status == TNR_OK) {
        deliver_in_wait(task_of(self));
        if ((*connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0)
            break;
        if (errno == EAGAIN)
            status = await_events(task_of(self), listener, POLLIN, deadline);
        else if (errno != EINTR && errno != ECONNABORTED)
            status = report(errno, "accept on descriptor", listener);
    }
    return status;
}

/* Returns zero or an error number. */
static int begin_connecting(int socket, const struct sockaddr *address, socklen_t size)
{
    int flags = make_non_blocking(socket);
    int error = flags < 0 || connect(socket, address, size) != 0 ? errno : 0;
    if (flags >= 0 && !(flags & O_NONBLOCK))
        fcntl(socket, F_SETFL, flags);
    return error;
}

tnr_status tnr_connect(tnr_thread *self, int socket, const struct sockaddr *address,
                       size_t address_size, uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "connect");
    if (status != TNR_OK)
        return status;
    int error;
    /* No event tells when a local listener's backlog has room again. */
    while ((error = begin_connecting(socket, address, (socklen_t)address_size)) == EAGAIN &&
           address->sa_family == AF_UNIX) {
        if (has_passed(deadline))
            return tnr_report_deadline("a listener to have room");
        uint64_t retry = tnr_after(LOCAL_BACKLOG_RETRY);
        tnr_sleep_in_runtime(task_of(self), retry < deadline ? retry : deadline);
    }
    if (error == EINPROGRESS) {
        status = wait_for(task_of(self), socket, POLLOUT, deadline);
        if (status != TNR_OK)
            return status;
        if (getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) != 0)
            error = errno;
    }
    return error ? report(error, "connect descriptor", socket) : TNR_OK;
}

typedef struct {
    int descriptor;
    uint64_t deadline;
    tnr_status status;
} child_wait;

static void *await_child(tnr_thread *self, void *argument)
{
    child_wait *wait = argument;
    enter_runtime(thread_of(self));
    wait->status = wait_for(task_of(self), wait->descriptor, POLLIN, wait->deadline);
    step_out_of_runtime(thread_of(self));
    return NULL;
}

tnr_status tnr_wait_for_child(tnr_thread *self, pid_t child, uint64_t deadline, int *status)
{
    IN_RUNTIME;
    child_wait wait = {-1, deadline, check_may_wait(self, "wait for a child")};
    if (wait.status == TNR_OK && child <= 0)
        return tnr_fail(TNR_INVALID, "%d is not the id of a process", child);
    for (pid_t reaped;
         wait.status == TNR_OK && (reaped = waitpid(child, status, WNOHANG)) != child;) {
        if (reaped < 0 || (wait.descriptor = (int)syscall(SYS_pidfd_open, child, 0)) < 0)
            return report(errno, "wait for process", child);
        frame f = {.type = CLEANUP_FRAME};
        bool returned = tnr_run_in_frame(task_of(self), &f, await_child, &wait);
        close(wait.descriptor);
        if (!returned)
            tnr_unwind(task_of(self), f.target, f.value);
    }
    return wait.status == TNR_TIMED_OUT ? tnr_report_deadline("a child") : wait.status;
}
