/* The whole thread record, and the checks that every entry point makes on it.
 *
 * A kernel thread has a record of its own, and is the carrier of whichever record it runs: that
 * one, or a fiber's. A fiber may have another carrier after any wait, and after any instruction
 * outside the runtime, so nothing of a carrier's is kept across those. */
#pragma once

#include <stdatomic.h>

#include <tenure/fiber.h>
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

/* The pointer of an empty stack is its high end. */
static inline bool is_on_stack(memory_range stack, const char *address)
{
    return address >= stack.low && address <= stack.high;
}

/* Where a parked thread's roots are. */
typedef struct {
    char *stack_pointer;       /* null if it has no frames; without a context, a frame pointer */
    ucontext_t *context;       /* its registers; null if they were pushed on its stack */
    memory_range signal_stack; /* where the stack pointer is, if a handler was running */
} parking_place;

/* What a wait is for. It is on the waiter's stack. */
typedef struct {
    const char *what;
    /* The addresses waited on, each `stride` bytes after the last. */
    const void *const *places;
    size_t count, stride;
    const uintptr_t *holder; /* null, or has the record that is in the way, and a flag in bit 0 */
    bool is_endless;         /* it has no deadline, and only another thread or fiber can end it */
    bool is_interruptible;
} wait_note;

static inline const void *place_of(const wait_note *note, size_t index)
{
    return *(const void *const *)((const char *)note->places + index * note->stride);
}

typedef struct thread {
    _Alignas(CACHE_LINE) tnr_thread public;

    struct thread *carrier;   /* the latest, for a fiber that is not running */
    char *suspended_at;       /* its stack pointer, while its frames are not running */
    const wait_note *waiting; /* null if it is not */
    _Atomic uint32_t wakeup;  /* see sleep.h */
    bool is_fiber;
    bool can_suspend;    /* a fiber, outside any blocking call */
    atomic_bool is_aged; /* see roots/fibers.h */
    bool shares_stack;   /* so it is never aged */
    bool announces;      /* it is in the event callback, and holds the world lock */
    uint32_t system_depth;
    uint32_t unexpected_depth; /* calls, such as interrupts, that the code below did not make */

    void *transfer; /* an ambiguous root: an argument or result on its way */
    memory_range stack;
    char *guard_end; /* the stack below this cannot be read; null if all can */
    void *fake_stack;
    uint32_t slot; /* a fiber's number */
    bool stack_grows;
    bool handles_exhaustion; /* so it may use the heap's reserve */
    void (*deferred_handler)(tnr_thread *, void *);
    void *deferred_data;
    uint64_t spent_budget; /* the number of the one that made a collection owed */

    /* The rest are used only in a carrier. */
    _Atomic uint32_t state;
    pid_t id;
    _Atomic(struct thread *) running;
    struct worker *worker;       /* null unless it runs fibers */
    struct allocator *allocator; /* stays with the record when it is reused */
    parking_place parking; /* of the running record; read by the collector only while PARKED */
    uint64_t rests_until;  /* from marking */

    signal_stack signal_stack;
    _Atomic uint64_t deferred_signals;
    _Atomic uint32_t nudging; /* threads that may be about to signal it */
    atomic_bool nudged;

    struct thread *next, *previous; /* guarded by the world lock */
} thread;

extern _Thread_local thread *tnr_current_thread;

/* A compiler would keep the variable's address across a change of carrier. */
static inline thread *current_thread(void)
{
    return CPU_THREAD_LOCAL(tnr_current_thread);
}

static inline thread *thread_of(tnr_thread *self)
{
    return (thread *)self;
}

static inline bool is_parked(const thread *t)
{
    return atomic_load(&t->carrier->state) & PARKED;
}

static inline bool is_atomic(const thread *t)
{
    return t->public.in_sequence || t->public.atomic_depth;
}

static inline void set_interrupted(thread *t, uint8_t reason)
{
    __atomic_fetch_or(&t->public.interrupted, reason, __ATOMIC_SEQ_CST);
}

/* What the floors above do for this one. */
typedef struct {
    void (*assist)(void); /* what a stopped thread with a processor to itself does meanwhile */
    void (*collect)(thread *self); /* runs a collection that a section could not */
    /* These deliver interrupts if they may: on return to `caller`, and where a signal landed. */
    void (*interrupt_return)(thread *self, const void *caller);
    void (*interrupt_context)(thread *self, siginfo_t *info, ucontext_t *context);
    bool (*out_of_memory)(thread *self, size_t size); /* true if the allocation should try again */
    bool (*await_finalizers)(thread *self);           /* false if there are none to wait for */
    void (*wake)(const uintptr_t *address, size_t count); /* those that wait on a word */
    /* For fibers: sleeping, being woken from that, and a blocking call. */
    void (*suspend)(thread *self, uint64_t deadline);
    void (*resume)(thread *t);
    void *(*call_blocking)(thread *self, void *(*function)(void *), void *argument);
} thread_hooks;

extern thread_hooks tnr_thread_hooks;

static inline uint32_t pending_interrupts(const thread *t)
{
    return __atomic_load_n(&t->public.pending_interrupts, __ATOMIC_SEQ_CST);
}

/* The runtime's code counts as foreign, so no interrupt splits it, even where it is linked into an
 * interruptible module. */
static inline void enter_runtime(thread *self)
{
    self->public.foreign_depth++;
    TNR_SIGNAL_FENCE();
}

static inline void step_out_of_runtime(thread *self)
{
    TNR_SIGNAL_FENCE();
    self->public.foreign_depth--;
    TNR_SIGNAL_FENCE();
}

typedef struct {
    thread *self; /* null if it is not attached */
    const void *caller;
} runtime_visit;

static inline runtime_visit begin_visit(const void *caller)
{
    thread *self = current_thread();
    if (self)
        enter_runtime(self);
    return (runtime_visit){self, caller};
}

static inline void end_visit(const runtime_visit *visit)
{
    if (!visit->self || visit->self != current_thread())
        return;
    step_out_of_runtime(visit->self);
    if (pending_interrupts(visit->self))
        tnr_thread_hooks.interrupt_return(visit->self, visit->caller);
}

/* The first line of an entry point that must not be split. What waited is delivered as it returns.
 */
#define IN_RUNTIME                                                          \
    __attribute__((cleanup(end_visit), unused)) const runtime_visit visit = \
        begin_visit(__builtin_return_address(0))

/* These report why a check failed. The first finds no fault with a fiber that only changed carrier
 * in the middle of it. */
TNR_COLD tnr_status tnr_recheck_caller(const tnr_thread *self, const char *action);
TNR_COLD tnr_status tnr_refuse_caller(const tnr_thread *self, const char *action);

/* Whether `self` is the calling thread, outside any blocking call. `action` follows "cannot". */
static inline tnr_status check_caller(tnr_thread *self, const char *action)
{
    if (self && thread_of(self) == current_thread() && !is_parked(thread_of(self)))
        return TNR_OK;
    return tnr_recheck_caller(self, action);
}

/* The same, and outside any pseudo-atomic section and the event callback. */
static inline tnr_status check_may_collect(tnr_thread *self, const char *action)
{
    tnr_status status = check_caller(self, action);
    return status == TNR_OK && (is_atomic(thread_of(self)) || thread_of(self)->announces)
               ? tnr_refuse_caller(self, action)
               : status;
}

/* And outside the system section. */
static inline tnr_status check_may_wait(tnr_thread *self, const char *action)
{
    tnr_status status = check_may_collect(self, action);
    return status == TNR_OK && thread_of(self)->system_depth ? tnr_refuse_caller(self, action)
                                                             : status;
}

/* For a slow path that inline code called inside a sequence, perhaps on a record that is not the
 * caller's. */
static inline void end_inline_sequence(tnr_thread *self)
{
    if (self && thread_of(self) == current_thread())
        tnr_sequence_end(self);
    else if (self)
        self->in_sequence = 0;
}
