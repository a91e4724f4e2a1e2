/* Priorities, and their inheritance through mutexes. Both parts of a priority are guarded by the
 * control lock.
 *
 * A waiter lends its priority to the holder. A change of priority ends any wait, so a holder that
 * is itself waiting queues again and lends in turn, and no chain of locks is ever walked. */
#pragma once

#include "control/task.h"

/* Set before any priority differs from zero, and until shutdown. */
extern atomic_bool tnr_priorities_are_used;

tnr_status tnr_check_priority(int priority);

/* For a waiter that has queued, if the word still has this value: a record, and a flag in bit 0. */
void tnr_lend_priority(task *self, const uintptr_t *holder, uintptr_t value);

/* Needs the control lock. */
void tnr_set_inherited(task *t, int priority);
