/* Counting bytes the way that libgc reports them. */
#pragma once

#include <stddef.h>

/* With the world stopped, before and after a collection. */
void layer_count_allocation(void);
void layer_count_reclamation(void);

/* What the client freed between the last two collections. */
size_t layer_freed_before_collection(void);

/* Has this process print a summary of the collector's work when it exits. */
void layer_summarise_at_exit(void);
