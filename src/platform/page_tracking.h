/* Which pages have been written, from userfaultfd's asynchronous write protection and PAGEMAP_SCAN.
 * It needs Linux 6.7, and no privilege. A protected page costs a fault at its first write, by the
 * program or the kernel. */
#pragma once

#include <stdbool.h>

#include "platform/cpu.h"

/* Starts tracking, with every page counting as written. False if the kernel will not. */
bool tnr_tracking_open(memory_range range);

/* The child of a fork must do this too: its descriptors would report on the parent. */
void tnr_tracking_close(void);

/* Calls a function on the stretches that have been written since they were last protected. False if
 * tracking is off or has been lost, as when the client has closed the descriptors. */
bool tnr_tracking_scan(memory_range range, void (*written)(memory_range));

void tnr_tracking_protect(memory_range range, bool on);
