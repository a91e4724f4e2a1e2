/* Starting and stopping the runtime. A process has one. */
#ifndef TENURE_RUNTIME_H
#define TENURE_RUNTIME_H

#include <tenure/thread.h>
#include <tenure/value.h>

TNR_BEGIN_DECLARATIONS

/* Zero chooses the default for every member. A variable named here overrides its member. */
typedef struct {
    tnr_tagging tagging;
    size_t max_heap;        /* TENURE_MAX_HEAP: bytes of heap, past which allocation fails */
    size_t min_heap;        /* TENURE_MIN_HEAP: bytes to use before full collections start */
    size_t nursery;         /* TENURE_NURSERY: a fixed number of bytes between minor collections */
    size_t pause_us;        /* TENURE_PAUSE_US: how long a pause should take */
    size_t tracers;         /* TENURE_TRACERS: threads that trace at once */
    size_t workers;         /* TENURE_WORKERS: fibers that run at once */
    size_t stop_signal;     /* TENURE_STOP_SIGNAL: SIGURG by default */
    size_t stop_timeout_ms; /* TENURE_STOP_TIMEOUT_MS: how long a collection waits for a thread */
    size_t stress;          /* TENURE_STRESS: collect and move at every Nth allocation */
    bool verify;            /* TENURE_VERIFY: check the heap around each collection, and abort */
    bool never_move;        /* TENURE_NEVER_MOVE: every object stays where it was allocated */
    bool no_barrier;       /* TENURE_NO_BARRIER: the client stores references by plain assignment */
    bool no_page_tracking; /* TENURE_NO_PAGE_TRACKING: and the kernel is not asked about those */
    bool finalize_on_demand; /* TENURE_FINALIZE_ON_DEMAND: only tnr_run_finalizers runs them */
    bool hosted_fibers;      /* TENURE_HOSTED_FIBERS: only tnr_run_fibers runs fibers */
    bool log;                /* TENURE_LOG: a line on stderr for each collection */
} tnr_options;

/* Starts the runtime and attaches the calling thread. `options` may be null. */
TNR_API tnr_status tnr_start(const tnr_options *options, tnr_thread **self);

/* Frees the heap, kinds, roots and handles, and gives back the signal handlers and helper threads.
 * The runtime can then be started again. Fails if another thread is attached or has not been
 * joined. Blocks. */
TNR_API tnr_status tnr_shutdown(tnr_thread *self);

TNR_END_DECLARATIONS

#endif
