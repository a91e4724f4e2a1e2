#include "platform/native_thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/memory.h"
#include "platform/numbers.h"

size_t tnr_native_stack_size(size_t usable)
{
    /* libc keeps the thread's own data in the stack, and a collection may run on it. */
    size_t overhead = (size_t)PTHREAD_STACK_MIN + 16 * KB + STACK_RESERVE;
    if (usable)
        return round_up(min_size(usable, SIZE_MAX / 2) + overhead, tnr_page_size());
    pthread_attr_t attributes;
    size_t size;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    return size;
}

int tnr_native_spawn(pthread_t *thread, size_t stack_size, void *(*function)(void *),
                     void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    int error = pthread_create(thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return error;
}

int tnr_native_stack(pthread_t thread, memory_range *stack)
{
    pthread_attr_t attributes;
    int error = pthread_getattr_np(thread, &attributes);
    if (error)
        return error;
    void *low;
    size_t size;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    *stack = (memory_range){low, (char *)low + size};
    return 0;
}

bool tnr_native_stack_grows(memory_range stack)
{
    return !tnr_memory_is_mapped(stack.low, stack.high);
}

void tnr_native_avoid_processor(const pthread_t *threads, size_t count, int processor)
{
    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        return;
    CPU_CLR((size_t)processor, &allowed);
    for (size_t i = 0; i < count; i++)
        pthread_setaffinity_np(threads[i], sizeof allowed, &allowed);
}

void tnr_copy_name(char *copy, size_t size, const char *name)
{
    memset(copy, 0, size);
    if (!name)
        return;
    size_t length = strnlen(name, size - 1);
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    memcpy(copy, name, length);
}

void tnr_native_set_name(const char *name)
{
    char shown[16];
    tnr_copy_name(shown, sizeof shown, name);
    pthread_setname_np(pthread_self(), shown);
}

void tnr_native_be_prompt(void)
{
    /* The kernel's sched_attr, which older versions of libc do not declare. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {0};
    prctl(PR_SET_TIMERSLACK, 1);
    /* From Linux 6.12 on, a thread with a shorter slice preempts others as it wakes. */
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.slice = 100000;
        attributes.flags = 1; /* the threads that it makes do not inherit that */
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

static bool is_line_of(const char *text, const char *line)
{
    const char *found = strstr(text, line);
    return found && (found == text || found[-1] == '\n');
}

size_t tnr_native_count_others(const char *names)
{
    size_t count = 0;
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        char path[NAME_MAX + sizeof "/comm"], name[17] = "";
        snprintf(path, sizeof path, "%s/comm", entry->d_name);
        int file =
            entry->d_name[0] == '.' ? -1 : openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
        if (file < 0)
            continue;
        count += read(file, name, sizeof name - 1) > 0 && !is_line_of(names, name);
        close(file);
    }
    if (threads)
        closedir(threads);
    return count;
}
