/* Running finalizers, and the thread that does so. */
#pragma once

#include "control/task.h"

void tnr_finalization_open(bool on_demand);

/* These two are called in the runtime. The first starts the thread if there is to be one, and there
 * are finalizers. The second lets it finish the one that it is running, and joins it. */
tnr_status tnr_finalizer_thread_start(task *self);
void tnr_finalizer_thread_stop(task *self);

/* In the runtime: waits until the thread has run what is due, or some of it, or is stuck. False if
 * there is no such thread, or this is it. */
bool tnr_await_finalizers(thread *record);

/* Has it look whether it is still needed. Needs the world lock. */
void tnr_finalizer_thread_prompt(void);

/* In the child of a fork. */
void tnr_finalizer_thread_forget(void);
