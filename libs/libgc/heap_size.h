/* How large the heap may grow. It follows libgc's rule, so that programs need no more memory. */
#pragma once

#include <stddef.h>

/* For the embedder. */
size_t layer_heap_size(size_t live, size_t live_without_slots);

/* What the client has asked for with GC_expand_hp, in all. */
size_t layer_granted_bytes(void);

/* With the lock: the next collection should come before the heap takes new memory. */
void layer_resist_growth(void);

/* With the lock, when the runtime has started. */
void layer_heap_size_open(void);
