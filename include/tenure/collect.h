/* Asking for a collection, checking the heap, and reading what the collector has done. */
#ifndef TENURE_COLLECT_H
#define TENURE_COLLECT_H

#include <tenure/record.h>
#include <tenure/status.h>

TNR_BEGIN_DECLARATIONS

typedef enum {
    TNR_COLLECT_MINOR,  /* objects allocated since the last collection */
    TNR_COLLECT_FULL,   /* all objects */
    TNR_COLLECT_COMPACT /* all objects, moving every one that may move and releasing free memory */
} tnr_collection;

/* No program needs to call this. Collects. */
TNR_API tnr_status tnr_collect(tnr_thread *self, tnr_collection collection);

/* Stops the world and checks every reference. TNR_CORRUPT comes with a message that names the first
 * bad reference or missed barrier. Blocks. */
TNR_API tnr_status tnr_verify(tnr_thread *self);

/* All but heap_bytes are as of the last collection. */
typedef struct {
    uint64_t minor_collections, full_collections;
    uint64_t stalls;        /* collections given up because a thread did not stop */
    uint64_t moved_bytes;   /* copied by all collections */
    uint64_t helped_traces; /* collections in which more than one thread traced */
    uint64_t total_pause_ns, max_pause_ns;
    uint64_t live_bytes; /* after a minor collection, this includes old objects that have died */
    uint64_t heap_bytes; /* blocks that hold objects */
} tnr_statistics;

/* Any thread may call it. */
TNR_API tnr_statistics tnr_get_statistics(void);

TNR_END_DECLARATIONS

#endif
