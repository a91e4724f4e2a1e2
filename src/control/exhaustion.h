/* Running out of heap, as a condition. */
#pragma once

#include "thread/record.h"

/* Called in the runtime. Returns whether a handler resumed. */
bool tnr_raise_exhaustion(thread *self, size_t size);
