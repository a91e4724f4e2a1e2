#pragma once

#include "threads.h"

/* With the lock, for a thread that is stopped or is the caller: empties its lists of freed cells.
 */
void layer_give_up_freed(client *c);

/* Clears an object and makes it dead, with the lock. */
void layer_discard(span *s, size_t index);
