/* The whole thread record, and the checks that every entry point makes on it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include <tenure/pseudo_atomic.h>
#include <tenure/thread.h>

#include "platform/numbers.h"
#include "platform/signals.h"

/* Bits of thread.state. world.c has the diagram. */
enum {
    RUNNING = 0,
    PARKED = 1,
    STOP_REQUESTED = 2
};

/* Bits of tnr_thread.interrupted. */
enum {
    INTERRUPTED_BY_RUNTIME = 1,
    INTERRUPTED_BY_CLIENT = 2,
    COLLECTION_OWED = 4 /* it allocated past the budget inside a section */
};

/* Where a parked thread's roots are. */
typedef struct {
    char *stack_pointer;       /* null if it has no frames */
    ucontext_t *context;       /* its registers; null if they were pushed on its stack */
    memory_range signal_stack; /* where the stack pointer is, if a handler was running */
} parking_place;

typedef enum {
    OWNED_BY_ITSELF, /* attached, or spawned and released: the record goes when the thread does */
    JOINABLE,
    BEING_JOINED,
    UNUSED
} thread_owner;

typedef struct thread {
    _Alignas(CACHE_LINE) tnr_thread public;

    _Atomic uint32_t state;
    parking_place parking; /* read by the collector only while PARKED */
    memory_range stack;
    bool stack_grows;
    void *fake_stack;
    struct allocator *allocator; /* stays with the record when it is reused */

    uint64_t spent_budget; /* the number of the one that made a collection owed */

    pid_t id;
    signal_stack signal_stack;
    _Atomic uint64_t deferred_signals;
    void (*deferred_handler)(tnr_thread *, void *);
    void *deferred_data;

    size_t attach_count;
    tnr_thread_function *function; /* null unless spawned */
    void *transfer;                /* an ambiguous root: an argument or result on its way */
    pthread_t native;
    _Atomic uint32_t gate; /* holds a new thread until its spawner has found its stack */

    /* Guarded by the world lock. */
    thread_owner owner;
    bool finished;
    struct thread *next, *previous;
} thread;

extern _Thread_local thread *tnr_current_thread;

static inline thread *thread_of(tnr_thread *self)
{
    return (thread *)self;
}

static inline bool is_parked(const thread *t)
{
    return atomic_load(&t->state) & PARKED;
}

static inline bool is_atomic(const thread *t)
{
    return t->public.in_sequence || t->public.atomic_depth;
}

static inline void set_interrupted(thread *t, uint8_t reason)
{
    __atomic_fetch_or(&t->public.interrupted, reason, __ATOMIC_SEQ_CST);
}

TNR_COLD tnr_status tnr_refuse_caller(const tnr_thread *self, const char *action);

/* Whether `self` is the calling thread, outside any blocking call. `action` follows "cannot". */
static inline tnr_status check_caller(tnr_thread *self, const char *action)
{
    if (self && thread_of(self) == tnr_current_thread && !is_parked(thread_of(self)))
        return TNR_OK;
    return tnr_refuse_caller(self, action);
}

/* The same, and outside any pseudo-atomic section. */
static inline tnr_status check_may_wait(tnr_thread *self, const char *action)
{
    tnr_status status = check_caller(self, action);
    return status == TNR_OK && is_atomic(thread_of(self)) ? tnr_refuse_caller(self, action)
                                                          : status;
}
