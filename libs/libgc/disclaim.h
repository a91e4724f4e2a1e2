/* Kinds whose dead objects the client is asked about. All of it needs the lock. */
#pragma once

#include "collect/tracer.h"

bool layer_has_disclaimers(void);

/* Steps of a collection. The first reaches what dead objects refer to, where the client has asked
 * for that. The second comes last, and keeps the dead objects themselves for now. */
void layer_protect_disclaimed(tracer *first);
void layer_find_disclaimed(tracer *first);

/* Once the world runs again, since the client may need a lock of libc's: asks about them. */
void layer_ask_about_disclaimed(void);
bool layer_is_being_disclaimed(const void *object);
