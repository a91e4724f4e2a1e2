/* Saying who waits for what, and noticing when nobody can go on. */
#pragma once

#include "thread/record.h"

/* The monitor calls it now and then. */
void tnr_check_for_deadlock(thread *self);

void tnr_deadlock_close(void);
