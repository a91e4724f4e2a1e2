/* What this layer adds to each collection, and how large it lets the heap grow. */
#pragma once

#include "collect/embedder.h"

extern const embedder layer_embedder;

/* The collecting thread's, while the client's functions may push or mark; otherwise null. */
extern tracer *layer_tracer;

/* Calls a function on each object that this collection has not reached, in the kinds that are
 * wanted. */
void layer_each_unreached(tracer *t, bool (*is_wanted)(int number),
                          void (*function)(tracer *, char *object));
