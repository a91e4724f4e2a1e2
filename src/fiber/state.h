/* The scheduler's three structures.
 *
 * A *seat* is the right to run fibers, with a queue of those that are ready. There is one for each
 * processor. A *worker* is a kernel thread. It holds a seat until it has been in a blocking call
 * for a while, when the monitor gives that to a spare one.
 *
 * A fiber is *tied* while it may go on only on the kernel thread that it left. It then stays with
 * that seat, and the seat with its worker, who has blocking calls made elsewhere meanwhile.
 *
 * Queues, and all else here that has a lock, are changed in pseudo-atomic sections, or by the timer
 * thread. A fiber's record stays mapped until shutdown, so a stale pointer to one can be read.
 */
#pragma once

#include "control/priority.h"
#include "platform/doorbell.h"
#include "platform/error.h"

enum {
    LEVELS = TNR_HIGHEST_PRIORITY - TNR_LOWEST_PRIORITY + 1,
    NO_LEVEL = -1
};

/* Bits of a fiber's fate. Whoever sets the second of them frees it. */
enum {
    CLAIMED_BY_OWNER = 1, /* joined or released */
    STACK_IS_LEFT = 2
};

typedef struct fiber {
    task task;
    struct fiber *next, *previous;    /* in a queue; or the first, among the free */
    _Atomic(struct seat *) queued_on; /* changed under that seat's lock */
    struct seat *seat;                /* where it last ran, or is to */
    _Atomic(thread *) joiner;         /* while it waits */
    int queued_level;
    tnr_migration migration;
    _Atomic uint32_t fate;
    uint8_t stack_class;
    bool is_tied;
    atomic_bool is_done;
    error_state error;
} fiber;

typedef struct {
    fiber *first, *last;
    size_t movable;
} level_queue;

typedef struct seat {
    _Alignas(CACHE_LINE) futex_lock lock;
    /* Written under the lock. A bit for each level that has fibers, or fibers that are not tied. */
    _Atomic uint32_t levels, movable_levels;
    _Atomic uint32_t count, movable;

    /* Written by its worker, and hints to others. */
    _Atomic int level; /* of what it runs, or has been asked to */
    _Atomic(fiber *) running;
    _Atomic uint32_t switches;
    _Atomic uint32_t turns; /* switches that begin a time slice */
    atomic_bool must_yield;
    fiber *favourite; /* goes next, in the same time slice, if it is ready here */
    size_t tied;

    level_queue queues[LEVELS];

    _Alignas(CACHE_LINE) doorbell bell;
    atomic_bool is_idle;
    _Atomic uint64_t blocking_call; /* its number, or zero; whoever clears it has the seat */
    uint64_t blocking_calls;

    /* Its worker's: see idle.c. */
    size_t haul;
    uint64_t stole_at, aloof_for, aloof_until;

    /* What the monitor saw last. */
    uint64_t seen_call;
    uint32_t seen_switches, seen_turns;
    bool is_stuck;
} seat;

/* What is to be done with the fiber that a worker has left, once it is off its stack. */
typedef enum {
    LEFT_NOTHING,
    LEFT_READY,
    LEFT_SLEEPING,
    LEFT_FOR_HOST, /* to make a blocking call there */
    LEFT_ENDED
} departure;

/* What the C++ ABI keeps for each thread. */
typedef struct {
    void *caught;
    unsigned uncaught;
} exception_state;

typedef struct worker {
    _Alignas(CACHE_LINE) thread *own;
    seat *seat; /* null if it has none */
    departure departure;
    struct worker *host;

    /* Its thread-local variables. */
    thread **current;
    error_state **error;
    int *error_number;
    exception_state *exceptions;

    bool is_orphan; /* its fiber has forked, and is now like a kernel thread */

    fiber *free_fibers; /* with stacks of the default size */
    size_t free_count;

    /* Set by whoever takes it from among the spare. */
    _Atomic(fiber *) guest;
    _Atomic(seat *) offered_seat;
    atomic_bool is_dismissed;

    /* Guarded by the lock of the spare. */
    uint64_t spare_since;
    struct worker *next_spare;
} worker;

typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): it keeps writes off a line */
    seat *seats; /* null until it is first needed */
    size_t seat_count;
    bool is_hosted;
    bool has_descriptors;
    atomic_bool is_running; /* fibers may be spawned */
    atomic_bool is_wanted;  /* workers and the monitor go on */

    /* See host.c. */
    atomic_bool host_is_recalled;
    int hosts_descriptor;
    _Atomic tnr_thread_id host;

    /* The idle seats: see idle.c. */
    _Alignas(CACHE_LINE) _Atomic uint32_t idle_count;
    _Atomic(seat *) lookout;
    _Atomic enum {
        LOOKOUT_ASLEEP,
        LOOKOUT_ALERT,
        LOOKOUT_ALOOF
    } lookouts_state;

    doorbell monitor_bell; /* armed while it is not ticking */
} scheduler_state;

extern scheduler_state tnr_scheduler;

#define FOR_EACH_SEAT(s)                                                                         \
    for (seat *s = tnr_scheduler.seats; s && s < tnr_scheduler.seats + tnr_scheduler.seat_count; \
         s++)

/* For the members that are hints, or that a lock orders. */
#define PEEK(place) atomic_load_explicit(&(place), memory_order_relaxed)
#define POKE(place, value) atomic_store_explicit(&(place), value, memory_order_relaxed)

static inline fiber *fiber_of(void *record)
{
    return record;
}

static inline thread *record_of(fiber *f)
{
    return &f->task.thread;
}

static inline int level_of(const fiber *f)
{
    return f->task.priority - TNR_LOWEST_PRIORITY;
}

static inline int top_level(uint32_t levels)
{
    return levels ? 31 - __builtin_clz(levels) : NO_LEVEL;
}

/* The seat of the worker that runs this record, unless that is in a blocking call; or null. */
static inline seat *seat_under(const thread *self)
{
    const worker *w = self ? self->carrier->worker : NULL;
    return w && (self->can_suspend || !self->is_fiber) ? w->seat : NULL;
}
