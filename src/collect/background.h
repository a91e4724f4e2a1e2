/* The collector's own thread. It marks, sweeps and touches new memory while there is a processor to
 * spare, gives free memory back to the kernel, and keeps cycles going in a program that has stopped
 * allocating. It is not attached. */
#pragma once

#include "platform/futex.h"

/* Held for each slice of its work. Whoever has stopped the world takes it before looking at the
 * heap. */
extern futex_lock tnr_background_lock;

/* With the world lock, while the world runs. The first starts it if that has not been done. */
void tnr_background_start(void);
void tnr_background_summon(void);

/* Any thread may call it, and often: it wakes the thread if there is new memory to touch. */
void tnr_background_hint(void);

void tnr_background_close(void);

/* In the child of a fork. */
void tnr_background_forget_thread(void);
