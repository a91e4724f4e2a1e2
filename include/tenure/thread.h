/* Threads that use the heap. A thread's stack and registers are roots while it is attached. */
#ifndef TENURE_THREAD_H
#define TENURE_THREAD_H

#include <tenure/record.h>
#include <tenure/timeout.h>

TNR_BEGIN_DECLARATIONS

/* Unlike a record, an id is never reused, so it can be kept after its thread has ended. */
typedef uint64_t tnr_thread_id;
#define TNR_ANY_THREAD ((tnr_thread_id)0)

enum {
    TNR_NAME_SIZE = 64 /* a longer name is cut */
};

typedef struct {
    size_t stack_size; /* bytes; zero for the system's default */
    const char *name;
} tnr_thread_options;

typedef struct {
    tnr_thread_id id;
    int kernel_id; /* zero for a fiber, and for a thread that has yet to run */
    bool is_fiber;
    int priority;
    char name[TNR_NAME_SIZE];
} tnr_thread_info;

/* The calling thread's record, or null if it is not attached. Signal-safe. */
TNR_API tnr_thread *tnr_self(void);

/* Runs function(its record, argument) on a new thread. `options` may be null. The argument and the
 * result may be references. Join or release the thread once. Blocks. */
TNR_API tnr_status tnr_thread_spawn(tnr_thread *self, const tnr_thread_options *options,
                                    tnr_function *function, void *argument, tnr_thread **thread);

/* Waits for a spawned thread to end, and frees its record. `result` is null or a variable outside
 * the heap. After TNR_TIMED_OUT, or unwinding out of the wait, the thread can still be joined.
 * Waits. */
TNR_API tnr_status tnr_thread_join(tnr_thread *self, tnr_thread *thread, uint64_t deadline,
                                   void **result);

/* Unwinds the whole of the calling thread and ends it with this result. A thread that was made
 * elsewhere is detached, and ends by pthread_exit. Returns only if it may not unwind now. */
TNR_API tnr_status tnr_thread_exit(tnr_thread *self, void *result);

/* Of the caller's own record, or one that it has spawned and not yet joined or released. */
TNR_API tnr_thread_id tnr_thread_id_of(const tnr_thread *thread);

/* Names the calling thread, for the list below and for debuggers. */
TNR_API tnr_status tnr_thread_set_name(tnr_thread *self, const char *name);

/* Returns TNR_NO_THREAD if it has ended. */
TNR_API tnr_status tnr_thread_describe(tnr_thread *self, tnr_thread_id id, tnr_thread_info *info);

/* Describes up to `capacity` of the threads that have not ended, in no order, and returns how many
 * there are. */
TNR_API size_t tnr_list_threads(tnr_thread *self, tnr_thread_info *infos, size_t capacity);

/* Gives up the right to join a spawned thread: its record is freed when it ends. Blocks. */
TNR_API tnr_status tnr_thread_release(tnr_thread *self, tnr_thread *thread);

/* Attaches a thread that was made elsewhere. Calls nest: each needs one tnr_thread_detach, though a
 * thread that exits is detached anyway. Blocks. */
TNR_API tnr_status tnr_thread_attach(tnr_thread **self);
TNR_API tnr_status tnr_thread_detach(tnr_thread *self);

/* Returns function(argument), during which the thread is parked: collections neither signal it nor
 * wait for it. `argument`, and what the callers' frames refer to, stay alive and in place. The
 * function may use the raw bytes of those objects, but no reference in the heap, and must return
 * rather than jump out. Interrupts wait for its return. errno is kept. If the thread may not block
 * now, returns null without calling, and sets tnr_error. Blocks. */
TNR_API void *tnr_call_blocking(tnr_thread *self, void *(*function)(void *), void *argument);

/* From inside tnr_call_blocking, returns function(self, argument), which may use the heap again.
 * The result stays alive and in place until the next such call, or the end of the blocking one.
 * Outside one, it is a plain call. Blocks. */
TNR_API void *tnr_call_unblocked(tnr_thread *self, tnr_function *function, void *argument);

TNR_END_DECLARATIONS

#endif
