#include "platform/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "platform/cgroup.h"
#include "platform/cpu.h"
#include "platform/numbers.h"

uint64_t tnr_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * TNR_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t tnr_after(uint64_t duration)
{
    uint64_t deadline;
    return __builtin_add_overflow(tnr_now(), duration, &deadline) ? TNR_FOREVER : deadline;
}

struct timespec tnr_time_until(uint64_t deadline)
{
    uint64_t now = tnr_now(), left = deadline > now ? deadline - now : 0;
    uint64_t seconds = left / TNR_SECOND;
    return (struct timespec){seconds < INT32_MAX ? (time_t)seconds : INT32_MAX,
                             (long)(left % TNR_SECOND)};
}

uint64_t tnr_read_number(const char *path, size_t column)
{
    char text[256] = "", *end = text;
    /* libc's open, read and close may act on a cancellation. */
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return UINT64_MAX;
    syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);
    uint64_t number = 0;
    for (size_t i = 0; i <= column; i++) {
        const char *start = end;
        number = strtoull(start, &end, 10);
        if (end == start)
            return UINT64_MAX;
    }
    return number;
}

size_t tnr_processor_count(void)
{
    cpu_set_t allowed;
    /* The call fails on a machine with more processors than the set holds. */
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return CPU_SETSIZE;
    return (size_t)CPU_COUNT(&allowed);
}

size_t tnr_processor_share(void)
{
    uint64_t group = tnr_cgroup_processor_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return group < tnr_processor_count() ? (size_t)group : tnr_processor_count();
}

uint64_t tnr_available_memory(void)
{
    struct sysinfo info = {0};
    sysinfo(&info);
    uint64_t machine = ((uint64_t)info.totalram + info.totalswap) * info.mem_unit;
    uint64_t group = tnr_cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return group < machine ? group : machine;
}

/* The columns of /proc/self/statm. */
enum {
    ALL_MAPPED = 0,
    RESIDENT = 1,
    WRITABLE = 5
};

static size_t memory_in_use(size_t column)
{
    uint64_t pages = tnr_read_number("/proc/self/statm", column);
    return pages == UINT64_MAX ? 0 : (size_t)pages * (size_t)getpagesize();
}

size_t tnr_resident_bytes(void)
{
    return memory_in_use(RESIDENT);
}

static size_t left_under(__rlimit_resource_t resource, size_t column)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur >= SIZE_MAX ? SIZE_MAX : excess(limit.rlim_cur, memory_in_use(column));
}

size_t tnr_address_space_share(void)
{
    size_t left = min_size(left_under(RLIMIT_AS, ALL_MAPPED), left_under(RLIMIT_DATA, WRITABLE));
    return min_size(left / 2, CPU_MAX_RESERVATION);
}
