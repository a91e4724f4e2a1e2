/* The threads that have not ended, by id.
 *
 * A kernel thread's id is odd, and is in a table. A fiber's is even, and has its number in it, so
 * that it can start and end without the control lock: whoever finds a fiber sets is_known and then
 * reads is_listed, and the fiber clears is_listed and then reads is_known. So either it is not
 * found, or it waits for the lock, and so for the finder. */
#pragma once

#include "control/task.h"
#include "roots/address_map.h"
#include "roots/fibers.h"

extern address_map tnr_tasks; /* from ids to kernel threads */

/* The id of a slot's next fiber, given that of its last one or zero. */
static inline tnr_thread_id next_fiber_id(size_t number, tnr_thread_id last)
{
    return last ? last + 2 * (tnr_thread_id)MAX_FIBERS : 2 * (tnr_thread_id)number + 2;
}

/* These three need the control lock. The first gives a kernel thread an id, and is false if there
 * is no memory. The last is null if it has ended. */
bool tnr_register_task(task *t);
void tnr_unregister_task(task *t);
task *tnr_find_task(tnr_thread_id id);

/* After this, nothing more is sent to the caller. */
void tnr_unlist(task *self);

tnr_status tnr_refuse_id(tnr_thread_id id);
