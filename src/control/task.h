/* A task is a thread's record with all that this floor keeps in it. */
#pragma once

#include <pthread.h>

#include <tenure/interrupts.h>

#include "platform/futex.h"
#include "thread/record.h"

enum {
    FIRST_HELD_LOCKS = 12
};

/* Bits of tnr_thread.pending_interrupts, in the order in which they are delivered. */
enum {
    PENDING_OVERFLOW = 1, /* a trap, so it is delivered even with interrupts disabled */
    PENDING_TIMEOUT = 2,
    PENDING_SIGNALS = 4,
    PENDING_FUNCTIONS = 8,
    PENDING_ABANDONMENT = 16,
    PENDING_PREEMPTION = 32 /* goes first; it is a hint, which the scheduler repeats itself */
};

typedef enum {
    OWNED_BY_ITSELF, /* attached, or spawned and released: the record goes when the thread does */
    JOINABLE,
    BEING_JOINED,
    UNUSED
} task_owner;

typedef struct queued_interrupt {
    struct queued_interrupt *next;
    tnr_interrupt_function *function;
    void *argument; /* an ambiguous root */
} queued_interrupt;

typedef struct task {
    thread thread;

    /* The thread's own. */
    struct frame *frames, *handlers, *timeouts; /* the innermost of each */
    tnr_binding *binding_base;
    tnr_held_lock *held_base;
    memory_range reserve;    /* the end of the stack, kept for overflow; empty if there is none */
    uintptr_t declined_trap; /* the instruction, which is about to fault again */
    uint64_t random;         /* for select */
    uint32_t library_depth;  /* the part of the foreign depth that allows preemption */
    uint32_t steps_left;
    /* Signals that found it in foreign code, and how many before it is stepped out. */
    uint32_t misses, patience;

    /* Written by the thread, and read by others. */
    _Atomic uint64_t deadline; /* of its earliest timeout */
    _Atomic uint64_t alarm;    /* of a fiber's sleep */
    _Atomic uint64_t masked_signals;
    _Atomic uint32_t
        timeout_level; /* how far interrupts were disabled when the innermost was set */

    /* Guarded by the control lock, like the name and the place in the timers. */
    _Atomic int priority; /* the higher of these two */
    int own_priority, inherited_priority;
    tnr_thread_id id;
    atomic_bool is_listed, is_known; /* see registry.h */
    queued_interrupt *first_interrupt, *last_interrupt;
    _Atomic uint64_t due; /* when the timer thread next looks at it */

    tnr_function *function; /* null unless spawned */
    uintptr_t ended;        /* a word to wait on */
    bool terminated;
    bool is_runtimes; /* not a thread of the client's */
    size_t attach_count;

    char name[TNR_NAME_SIZE];
    size_t timer_position;
    uint64_t retry_interval;

    tnr_held_lock first_held[FIRST_HELD_LOCKS];

    /* Kernel threads alone use the rest. */
    void (*before_leaving)(void); /* may be null */
    size_t
        lingering_rounds; /* of the destructors of thread keys, through which it stays attached */
    pthread_t native;
    _Atomic uint32_t gate; /* holds a new thread until its spawner has found its stack */
    task_owner owner;      /* guarded by the world lock, like the next */
    struct task *next_unused;
} task;

/* What the scheduler does for this floor. */
typedef struct {
    tnr_status (*join)(task *self, task *joined, uint64_t deadline, void **result);
    tnr_status (*release)(task *self, task *released);
    void (*preempt)(task *self);
    void (*hurry)(void);            /* a preemption has missed; signal-safe */
    void (*rank_again)(task *t);    /* after its priority has changed; in a section */
    tnr_status (*stop)(task *self); /* for shutdown */
} fiber_hooks;

extern fiber_hooks tnr_fiber_hooks;

static inline task *task_of(void *record)
{
    return record;
}

static inline tnr_thread *public_of(task *t)
{
    return &t->thread.public;
}

/* Guards the table of ids, queues of interrupts, timers, and host signals. Attached threads take it
 * only in a pseudo-atomic section, so a stopped world sees the queues whole. */
extern futex_lock tnr_control_lock;

/* `self` is null on the timer thread. */
static inline void lock_control(task *self)
{
    if (self)
        tnr_atomic_begin(public_of(self));
    take_lock(&tnr_control_lock);
}

static inline void unlock_control(task *self)
{
    drop_lock(&tnr_control_lock);
    if (self)
        tnr_atomic_end(public_of(self));
}

static inline void set_pending(task *t, uint32_t bits)
{
    __atomic_fetch_or(&t->thread.public.pending_interrupts, bits, __ATOMIC_SEQ_CST);
}

static inline void clear_pending(task *t, uint32_t bits)
{
    __atomic_fetch_and(&t->thread.public.pending_interrupts, ~bits, __ATOMIC_SEQ_CST);
}
