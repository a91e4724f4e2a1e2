/* Each wait arms its descriptor for one event. That costs a system call, but nothing is remembered
 * that a plain close(2) could make wrong: the kernel says if the number is a new file's. */
#include "fiber/poller.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/wait.h"
#include "fiber/idle.h"
#include "platform/memory.h"

enum {
    MAX_DESCRIPTORS = 1 << 24,
    EVENTS_AT_A_TIME = 128,
    READS_BETWEEN_TRIES = 7
};

typedef struct {
    futex_lock lock;
    uint16_t wanted;
    _Atomic uint8_t waits_first; /* a hint, so a new file of this number may inherit it */
    uintptr_t events;            /* a count, to wait on */
    _Atomic uintptr_t files;     /* that have had this number */
} watch;

static struct { /* NOLINT(clang-analyzer-optin.performance.Padding): as in scheduler_state */
    int epoll;
    watch *watches;
    atomic_bool is_used;
    _Alignas(CACHE_LINE) _Atomic uint32_t polls;
} poller;

tnr_status tnr_poller_open(void)
{
    poller.watches = tnr_memory_map(MAX_DESCRIPTORS * sizeof(watch));
    poller.epoll = poller.watches ? epoll_create1(EPOLL_CLOEXEC) : -1;
    return poller.epoll >= 0
               ? TNR_OK
               : tnr_fail(TNR_NO_MEMORY, "cannot make the scheduler's poller: %s", strerror(errno));
}

void tnr_poller_close(void)
{
    if (poller.watches && poller.epoll >= 0)
        close(poller.epoll);
    tnr_memory_unmap(poller.watches, MAX_DESCRIPTORS * sizeof(watch));
    poller = (__typeof__(poller)){0};
}

int tnr_poller_descriptor(void)
{
    return poller.is_used ? poller.epoll : -1;
}

int tnr_poller_include(int descriptor)
{
    struct epoll_event event = {EPOLLIN, {.fd = -1}};
    return epoll_ctl(poller.epoll, EPOLL_CTL_ADD, descriptor, &event) == 0 ? poller.epoll : -1;
}

uint32_t tnr_poll_count(void)
{
    return poller.polls;
}

static void announce_event(watch *w)
{
    __atomic_fetch_add(&w->events, 1, __ATOMIC_SEQ_CST);
    tnr_wake(&w->events, SIZE_MAX);
}

bool tnr_poll_descriptors(void)
{
    if (!poller.is_used)
        return false;
    poller.polls++;
    struct epoll_event events[EVENTS_AT_A_TIME];
    bool any = false;
    /* libc's may act on a cancellation. */
    long count = syscall(SYS_epoll_pwait, poller.epoll, events, EVENTS_AT_A_TIME, 0, NULL, 0);
    for (long i = 0; i < count; i++) {
        if (events[i].data.fd < 0)
            continue;
        watch *w = &poller.watches[events[i].data.fd];
        take_lock(&w->lock);
        w->wanted = 0;
        announce_event(w);
        drop_lock(&w->lock);
        any = true;
    }
    return any;
}

void tnr_note_early_read(int descriptor)
{
    if (descriptor < MAX_DESCRIPTORS)
        POKE(poller.watches[descriptor].waits_first, READS_BETWEEN_TRIES);
}

bool tnr_read_would_be_early(int descriptor)
{
    uint8_t left =
        (unsigned)descriptor < MAX_DESCRIPTORS ? PEEK(poller.watches[descriptor].waits_first) : 0;
    if (left)
        POKE(poller.watches[descriptor].waits_first, (uint8_t)(left - 1));
    return left;
}

/* Returns zero or an error number, which is ENOENT for a file that has not been waited for. */
static int arm_once(watch *w, int descriptor, short events, bool may_be_new)
{
    struct epoll_event event = {w->wanted | (uint16_t)events | EPOLLONESHOT, {.fd = descriptor}};
    if (epoll_ctl(poller.epoll, EPOLL_CTL_MOD, descriptor, &event) != 0) {
        event.events = (uint16_t)events | EPOLLONESHOT;
        if (errno != ENOENT || !may_be_new ||
            epoll_ctl(poller.epoll, EPOLL_CTL_ADD, descriptor, &event) != 0)
            return errno;
        /* Whoever waits for the last file must not read this one. */
        w->files++;
        announce_event(w);
    }
    w->wanted = (uint16_t)event.events;
    return 0;
}

int tnr_poller_wait(task *self, int descriptor, short events, uint64_t deadline, bool may_be_new)
{
    if (descriptor >= MAX_DESCRIPTORS)
        return EMFILE;
    /* The lookout may be asleep without the poller. */
    if (!poller.is_used && !atomic_exchange(&poller.is_used, true)) {
        tnr_rouse_idle_seat();
        ring(&tnr_scheduler.monitor_bell);
    }
    watch *w = &poller.watches[descriptor];
    int saved_errno = errno;
    word_wait wait = {"a descriptor", &w->events, .deadline = deadline, .is_for_outside = true};
    for (uintptr_t file = 0;;) {
        tnr_atomic_begin(public_of(self));
        take_lock(&w->lock);
        int error = file && file != w->files ? ENOENT
                                             : arm_once(w, descriptor, events, may_be_new && !file);
        wait.expected = w->events;
        uintptr_t armed = w->files;
        drop_lock(&w->lock);
        tnr_atomic_end(public_of(self));
        errno = saved_errno;
        if (error)
            return file ? EBADF : error;
        file = armed;
        if (!tnr_wait_and_deliver(self, &wait))
            return ETIMEDOUT;
        if (__atomic_load_n(&w->events, __ATOMIC_SEQ_CST) != wait.expected)
            return file == w->files ? 0 : EBADF;
    }
}
