/* Threads that use the heap. A thread's stack and registers are roots while it is attached. */
#ifndef TENURE_THREAD_H
#define TENURE_THREAD_H

#include <tenure/record.h>
#include <tenure/status.h>

TNR_BEGIN_DECLARATIONS

typedef void *tnr_thread_function(tnr_thread *self, void *argument);

typedef struct {
    size_t stack_size; /* bytes; zero for the system's default */
} tnr_thread_options;

/* The calling thread's record, or null if it is not attached. Signal-safe. */
TNR_API tnr_thread *tnr_self(void);

/* Runs function(its record, argument) on a new thread. `options` may be null. The argument and the
 * result may be references. Join or release the thread once. Blocks. */
TNR_API tnr_status tnr_thread_spawn(tnr_thread *self, const tnr_thread_options *options,
                                    tnr_thread_function *function, void *argument,
                                    tnr_thread **thread);

/* Waits for a spawned thread to end, and frees its record. `result` is null or a variable
 * outside the heap. Blocks. */
TNR_API tnr_status tnr_thread_join(tnr_thread *self, tnr_thread *thread, void **result);

/* Gives up the right to join a spawned thread: its record is freed when it ends. Blocks. */
TNR_API tnr_status tnr_thread_release(tnr_thread *self, tnr_thread *thread);

/* Attaches a thread that was made elsewhere. Calls nest: each needs one tnr_thread_detach, though a
 * thread that exits is detached anyway. Blocks. */
TNR_API tnr_status tnr_thread_attach(tnr_thread **self);
TNR_API tnr_status tnr_thread_detach(tnr_thread *self);

/* Returns function(argument), during which the thread is parked: collections neither signal it nor
 * wait for it. `argument`, and what the callers' frames refer to, stay alive and in place. The
 * function may use the raw bytes of those objects, but no reference in the heap, and must return
 * rather than jump out. errno is kept. If the thread may not block now, returns null without
 * calling, and sets tnr_error. Blocks. */
TNR_API void *tnr_call_blocking(tnr_thread *self, void *(*function)(void *), void *argument);

/* From inside tnr_call_blocking, returns function(self, argument), which may use the heap again.
 * The result stays alive and in place until the next such call, or the end of the blocking one.
 * Outside one, it is a plain call. Blocks. */
TNR_API void *tnr_call_unblocked(tnr_thread *self, tnr_thread_function *function, void *argument);

TNR_END_DECLARATIONS

#endif
