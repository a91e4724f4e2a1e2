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

size_t tnr_processor_count(void)
{
    cpu_set_t allowed;
    /* The call fails on a machine with more processors than the set holds. */
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return CPU_SETSIZE;
    return (size_t)CPU_COUNT(&allowed);
}

uint64_t tnr_available_memory(void)
{
    struct sysinfo info = {0};
    sysinfo(&info);
    uint64_t machine = ((uint64_t)info.totalram + info.totalswap) * info.mem_unit;
    uint64_t group = tnr_cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return group < machine ? group : machine;
}

size_t tnr_address_space_share(void)
{
    struct rlimit all = {RLIM_INFINITY, RLIM_INFINITY}, writable = all;
    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &writable);
    rlim_t half = (all.rlim_cur < writable.rlim_cur ? all.rlim_cur : writable.rlim_cur) / 2;
    return half < CPU_MAX_RESERVATION ? half : CPU_MAX_RESERVATION;
}

size_t tnr_resident_bytes(void)
{
    char text[128] = "", *second;
    /* libc's open, read and close may act on a cancellation. */
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);
    strtoul(text, &second, 10);
    return strtoul(second, NULL, 10) * (size_t)getpagesize();
}
