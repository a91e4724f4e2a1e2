/* Turning faults into conditions. */
#pragma once

#include "control/task.h"

/* From the stop signal's handler: an interrupt has found the thread in foreign code. After a few
 * such misses it is stepped until it leaves that. The timer thread installs the handler for it, in
 * the second function, when that is first needed. */
void tnr_note_miss(task *self, ucontext_t *context);
void tnr_prepare_stepping(void);

/* Puts the earlier handlers back. */
void tnr_traps_close(void);
