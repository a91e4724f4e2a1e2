/* libgc's allocation lock. Allocation does not take it here, but every collection does, before the
 * loader's lock and the world's. So it guards all the tables of this layer, and a collection finds
 * them whole. It nests, because libgc does not lock at all in a program with one thread. */
#pragma once

#include <stdbool.h>

#include "interface.h"

bool layer_holds_lock(void);

/* Lets those that wait for it go first, or a thread that collects in a loop would keep them out. */
void layer_give_way(void);

/* In the child of a fork. */
void layer_forget_waiters(void);

static inline void unlock_on_return(const bool *unused)
{
    (void)unused;
    GC_alloc_unlock();
}

/* Holds it to the end of the block. */
#define WITH_LOCK \
    __attribute__((cleanup(unlock_on_return), unused)) const bool locked = (GC_alloc_lock(), true)
