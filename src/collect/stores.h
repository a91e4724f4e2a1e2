/* Stores that the barrier has not recorded: those of a client that has none, and those that a fork
 * cut short. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Without a barrier, stores are learnt from the kernel if that is allowed and it can tell. */
void tnr_stores_open(bool no_barrier, bool may_ask_kernel);
void tnr_stores_close(void);

/* Whether less than the whole heap need be scanned for them. */
bool tnr_stores_are_known(void);

bool tnr_pages_are_tracked(void);

/* The rest need the world stopped. This makes the cards say all that is known, or makes all of them
 * dirty, unless it is for a full collection, which needs none. Returns how many of the watched
 * pages were written. */
size_t tnr_gather_stores(bool for_full);

/* Notes, before a collection cleans the cards, which blocks are not being watched; and afterwards
 * has the kernel watch those among them that have old references. */
void tnr_note_unwatched(void);
void tnr_watch_old_blocks(void);

/* Instead of the last, when the next collection will be full: spares the program the faults. */
void tnr_stop_watching(void);

/* In the child of a fork: a thread may have been between a store and its card. */
void tnr_distrust_stores(void);
