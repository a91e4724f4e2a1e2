/* Stores that the barrier may not have recorded. */
#pragma once

/* A thread that a fork left behind may have been between a store and its card. After that, the next
 * stop that looks at the heap first makes all cards dirty, and all handles recent. */
void tnr_distrust_stores(void);
void tnr_recover_stores(void);
