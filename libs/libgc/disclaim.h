/* Kinds whose dead objects the client is asked about. All of it needs the lock. */
#pragma once

#include "collect/tracer.h"

/* A step of a collection, once all that is alive has been reached: keeps those objects. */
void layer_find_disclaimed(tracer *first);

/* Once the world runs again, since the client may need a lock of libc's: asks about them. */
void layer_ask_about_disclaimed(void);
