#include "platform/doorbell.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/machine.h"

bool tnr_doorbell_open(doorbell *bell)
{
    *bell = (doorbell){.descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return bell->descriptor >= 0;
}

void tnr_doorbell_close(doorbell *bell)
{
    if (bell->descriptor >= 0)
        close(bell->descriptor);
    *bell = (doorbell){.descriptor = -1};
}

/* libc's read and write may act on a cancellation. */
static void transfer(long call, const doorbell *bell)
{
    int saved_errno = errno;
    syscall(call, bell->descriptor, &(uint64_t){1}, sizeof(uint64_t));
    errno = saved_errno;
}

void tnr_doorbell_sound(const doorbell *bell)
{
    transfer(SYS_write, bell);
}

void tnr_doorbell_silence(const doorbell *bell)
{
    transfer(SYS_read, bell);
}

bool tnr_doorbell_wait(doorbell *bell, int other, uint64_t deadline)
{
    int saved_errno = errno;
    struct pollfd watched[] = {{bell->descriptor, POLLIN, 0}, {other, POLLIN, 0}};
    struct timespec left = tnr_time_until(deadline);
    ppoll(watched, 2, deadline == TNR_FOREVER ? NULL : &left, NULL);
    disarm(bell);
    if (watched[0].revents)
        tnr_doorbell_silence(bell);
    errno = saved_errno;
    return watched[1].revents != 0;
}
