/* What a memory manager supplies to have its start-up measured. */
#pragma once

/* Starts the manager and allocates 16 bytes without references. Returns NULL if either fails. */
void *start_and_allocate(void);
