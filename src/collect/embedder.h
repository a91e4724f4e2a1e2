/* What a layer that gives the collector another interface adds to each collection.
 *
 * Its clients expect collections only where they allocate or ask for one, and with the world
 * stopped. So while there is an embedder, none is concurrent and none comes of time passing.
 */
#pragma once

#include "collect/tracer.h"
#include "thread/record.h"

typedef struct {
    /* Before the world lock is taken, and after it is dropped. If the first is false there is no
     * collection, and the heap grows instead. */
    bool (*admit)(bool is_routine);
    void (*dismiss)(void);

    /* Stands in for tnr_world_stop. */
    tnr_status (*stop)(thread *self, void (*work)(void *), void *argument);

    /* Before the threads' stacks are read. Returns the bytes that it read. */
    size_t (*trace_roots)(tracer *first, bool minor);

    /* When all that the roots lead to has been reached. It may reach more. */
    void (*settle)(tracer *first, bool minor);

    /* Whether the next collection should be full, even if a minor one would pay. */
    bool (*wants_full)(void);

    /* The size that the heap may grow to, after a full collection. */
    size_t (*heap_size)(size_t live, size_t live_without_slots);
} embedder;

/* Set before the runtime starts. */
extern const embedder *tnr_embedder;
