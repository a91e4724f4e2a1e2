/* Fibers: threads that the runtime schedules itself, on a few kernel threads called workers.
 *
 * A fiber has a record and an id like any thread, and every call that takes those serves both. It
 * is preempted where it could be interrupted, even with interrupts disabled.
 *
 * The collector terminates a fiber that nothing can wake: one that has been released, whose id
 * nobody has taken, and that waits without a deadline on objects that nothing else can reach.
 */
#ifndef TENURE_FIBER_H
#define TENURE_FIBER_H

#include <errno.h>

#include <tenure/thread.h>

TNR_BEGIN_DECLARATIONS

enum {
    TNR_LOWEST_PRIORITY = -8,
    TNR_HIGHEST_PRIORITY = 7
};

/* Where a fiber may change kernel thread, and so see other thread-local variables. Whichever it is,
 * the function of a blocking call may run on another. */
typedef enum {
    TNR_MIGRATES_IN_WAITS, /* and in yields, but not under foreign code, an interrupt or a trap */
    TNR_MIGRATES_ANYWHERE, /* also when preempted: it uses no thread-local variable, errno included,
                              outside tnr_foreign_begin and tnr_foreign_end */
    TNR_NEVER_MIGRATES     /* once it has begun */
} tnr_migration;

typedef struct {
    size_t stack_size; /* bytes, up to 1 GB; zero for 256 KB */
    const char *name;
    int priority;
    tnr_migration migration;
} tnr_fiber_options;

/* Runs function(its record, argument) in a new fiber. `options` may be null. The argument and the
 * result may be references. Join or release it once, as a thread; a null `fiber` releases it now.
 * Collects. */
TNR_API tnr_status tnr_fiber_spawn(tnr_thread *self, const tnr_fiber_options *options,
                                   tnr_function *function, void *argument, tnr_thread **fiber);

TNR_API bool tnr_is_fiber(const tnr_thread *thread);

/* A minor collection reads only the stacks of fibers that have run. So a fiber must call this
 * before others may write references into its locals. Passing a local's own address as the argument
 * of a spawn or an interrupt, or on a channel, does so too. It lasts until the fiber ends. */
TNR_API void tnr_share_stack(tnr_thread *self);

/* Goes behind the worker's other fibers of this priority. A thread yields to the kernel. Unwinds.
 */
TNR_API tnr_status tnr_yield(tnr_thread *self);

/* The same, but `fiber` runs in the caller's place, for the rest of its time slice. It is a plain
 * yield if that fiber is waiting, running, tied to another worker, or outranked by the caller or
 * by one that is ready. `fiber` must not have been joined, nor released and ended. Unwinds. */
TNR_API tnr_status tnr_yield_to(tnr_thread *self, tnr_thread *fiber);

/* A higher priority runs first, and is first to be woken from a lock. A thread's is only used for
 * locks. Unwinds. */
TNR_API tnr_status tnr_set_priority(tnr_thread *self, tnr_thread_id target, int priority);

/* The caller's priority, or the higher one that it has inherited. */
TNR_API int tnr_priority(const tnr_thread *self);

/* How many fibers can run at once. */
TNR_API size_t tnr_worker_count(void);

/* For the option hosted_fibers. The descriptor is readable while tnr_run_fibers has work; do not
 * read or close it. That runs fibers on the calling thread, always the same one, until none is
 * ready or a time slice has passed. Collects. */
TNR_API tnr_status tnr_scheduler_descriptor(tnr_thread *self, int *descriptor);
TNR_API tnr_status tnr_run_fibers(tnr_thread *self);

/* Writes a line for each thread and fiber that is in a wait, saying for what. Lines that do not fit
 * are counted in a last one. Blocks. */
TNR_API tnr_status tnr_describe_waits(tnr_thread *self, char *text, size_t size);

/* Is given that text when there are fibers, and they and all threads are blocked for good. It runs
 * on a thread of the runtime's, and may interrupt or terminate any of them, but must not wait. Null
 * restores the default, which writes the text to stderr. */
typedef void tnr_deadlock_callback(tnr_thread *self, const char *text, void *data);
TNR_API tnr_status tnr_set_deadlock_callback(tnr_thread *self, tnr_deadlock_callback *callback,
                                             void *data);

/* errno goes with a fiber from one kernel thread to the next. libc's macro lets the compiler keep
 * its address across a wait, so it is replaced by one that does not. */
TNR_API int *tnr_errno_address(void);
#undef errno
#define errno (*tnr_errno_address())

TNR_END_DECLARATIONS

#endif
