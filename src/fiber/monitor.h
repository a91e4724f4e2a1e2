/* The monitor: a thread that ends time slices, evens out queues, gives away the seats of workers
 * that are blocked, and waits for descriptors when every worker is busy. It ticks only while there
 * is a chance of such work, and otherwise looks round twice a second. */
#pragma once

#include "thread/record.h"

void *tnr_run_monitor(tnr_thread *self, void *unused);

/* Has it look now, and again soon. Signal-safe. */
void tnr_hurry_monitor(void);
