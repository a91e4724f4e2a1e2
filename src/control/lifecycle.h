/* The life of a record, and attaching threads that were made elsewhere. */
#pragma once

#include "control/task.h"
#include "heap/slots.h"

/* Lets threads attach, and attaches the caller. Each record's public part starts as a copy of
 * `first_state`. */
tnr_status tnr_threads_open(const tnr_thread *first_state, tnr_thread **self);

/* Detaches the caller, if it is attached. Fails if another record is in use. */
tnr_status tnr_threads_close(task *self);

/* Needs the world lock. */
bool tnr_threads_are_open(void);

/* Frees the records, once nothing can wake one. */
void tnr_threads_free(void);

/* Makes a blank record, which is in the runtime; and frees what one has gathered. */
void tnr_task_begin(task *t);
void tnr_task_end(task *t);

/* Calls a body under a thread's first frame, with the argument and then the result in `transfer`.
 */
void tnr_run_spawned(task *self, tnr_function *body);

/* What a thread does last while it can still use the heap. Its frames are gone, or are the client's
 * own. */
void tnr_wind_up(task *self);

/* Adds a parked record to the world, with `transfer` as a root. */
tnr_status tnr_enlist(task_owner owner, void *transfer, const char *name, bool is_runtimes,
                      task **record);

/* tnr_thread_spawn, from inside the runtime. */
tnr_status tnr_spawn(tnr_thread *self, const tnr_thread_options *options, tnr_function *function,
                     void *argument, bool is_runtimes, tnr_thread **spawned);

/* Parts of joining and releasing that fibers share. */
tnr_status tnr_report_end(bool terminated);
tnr_status tnr_refuse_claim(const char *action);

/* Takes an enlisted record out again. Needs the world lock. */
void tnr_discharge(task *t);

/* The calling thread takes up an enlisted record, and is then in the runtime. */
void tnr_enter(task *self, memory_range stack);

/* It gives the record up. This is also reached by pthread_exit and cancellation, from any state. */
void tnr_leave(void *record);

/* Starts again the runtime's threads that have work, after a fork or after they ended with the
 * client's. */
void tnr_resume_services(task *self);

/* Unwinds the whole thread. Returns only if it may not unwind now. */
tnr_status tnr_end_thread(task *self, void *result, bool terminated);

/* The last step of that, for a thread that was made elsewhere. */
_Noreturn void tnr_exit_attached(task *self, void *result);

/* In the child of a fork, with the world lock: drops every kernel thread but the caller's, which
 * may be null. */
void tnr_forget_other_threads(task *self);

void tnr_visit_task(tnr_visitor *visitor, const thread *record, bool ambiguous);
