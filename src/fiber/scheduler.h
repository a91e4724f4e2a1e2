/* Starting and stopping the scheduler. It has no thread or descriptor until a fiber is spawned. */
#pragma once

#include <tenure/runtime.h>

#include "control/task.h"

enum {
    MAX_WORKERS = 1024
};

/* Installs the hooks; and frees what is left once the threads have stopped. */
void tnr_scheduler_open(const tnr_options *options);
void tnr_scheduler_close(void);

/* Called in the runtime. */
tnr_status tnr_scheduler_start(task *self);

/* For the monitor: if the client has no thread or fiber left, ends the workers and returns true,
 * and the monitor then ends too. */
bool tnr_scheduler_retire(task *self);

/* In the child of a fork, with the world lock. The caller may be null. */
void tnr_scheduler_forget_others(task *self);
