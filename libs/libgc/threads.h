/* The threads that use the heap. One that allocates without having registered is attached too. */
#pragma once

#include <pthread.h>

#include <tenure/alloc.h>

#include "kinds.h"
#include "thread/record.h"

_Static_assert(TNR_RUNS_PER_KIND <= 128, "a row of `freed` is the next power of two");

typedef struct client {
    tnr_thread *self;

    /* What it has freed since the last collection, for it to use again: see allocate.c. */
    word *freed[PLAIN_KINDS][128];
    size_t freed_bytes;

    /* While it runs finalizers: the collection before which it starts no more. */
    GC_word finalizing_until;
    unsigned finalizing_depth;

    /* Guarded by the lock. */
    pthread_t id;
    bool is_registered, is_first;
    char *stack_bottom;     /* as the client last gave it; the first thread's is GC_stackbottom */
    memory_range own_stack; /* that the thread was born with */
    bool own_stack_grows;
    _Atomic uint32_t suspension; /* see suspension.c */
    struct client *next, *previous;
} client;

extern _Thread_local client *layer_client;

/* The caller's record. It starts the runtime, and attaches the thread, if need be. */
client *layer_enter(void);

/* The rest need the lock. This is for the thread that has just started the runtime. */
void layer_adopt_first(tnr_thread *self);

client *layer_clients(void);

/* With the world stopped: tells the runtime of the stacks that threads have switched to. */
void layer_locate_stacks(void);

/* In the child of a fork. */
void layer_forget_other_clients(void);
