/* Timeouts around a body. */
#pragma once

#include "control/task.h"

/* Fires the outermost timeout that has expired, if there still is one. */
void tnr_run_timeout(task *self);
