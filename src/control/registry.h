/* The threads that have not ended, by id. All but the last need the control lock. */
#pragma once

#include "control/task.h"
#include "roots/address_map.h"

extern address_map tnr_tasks; /* from ids to tasks */

/* Gives the task an id. False if there is no memory. */
bool tnr_register_task(task *t);
void tnr_unregister_task(task *t);

/* Null if it has ended. */
task *tnr_find_task(tnr_thread_id id);

tnr_status tnr_refuse_id(tnr_thread_id id);
