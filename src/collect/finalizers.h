/* The objects that have finalizers, and the finalizers that are due. */
#pragma once

#include <tenure/weak.h>

#include "collect/tracer.h"

tnr_status tnr_finalizers_open(void);

/* Null on failure. */
tnr_finalizer *tnr_finalizer_add(tnr_thread *self, void *object, tnr_finalizer_function *function,
                                 void *data);

/* Takes one that is due. False if there is none. */
typedef struct {
    tnr_finalizer_function *function;
    void *object, *data;
} finalizer_call;

bool tnr_finalizer_take(tnr_thread *self, finalizer_call *call);

/* Grows whenever a collection makes some due. It is a word to wait on. */
extern uintptr_t tnr_finalizer_news;

/* The lists are roots. */
void tnr_visit_finalizers(tnr_visitor *visitor);

/* Work for a concurrent mark that has no other. The first is false if it found none. */
bool tnr_sort_some_finalizers(tracer *t);
bool tnr_finalizers_are_sorted(void);

/* With the world stopped and all else traced: makes due those whose objects were not reached, among
 * all or the recent, and pushes those objects. Returns whether there were any. */
bool tnr_find_due_finalizers(tracer *first, bool recent);
