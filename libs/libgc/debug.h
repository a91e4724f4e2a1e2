#pragma once

#include "collect/tracer.h"

/* The last step of a collection: reports debug objects that were overwritten, and any leaks. */
void layer_check_heap(tracer *first, bool minor);
