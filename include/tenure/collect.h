/* Asking for a collection, checking the heap, and reading what the collector has done. */
#ifndef TENURE_COLLECT_H
#define TENURE_COLLECT_H

#include <tenure/record.h>
#include <tenure/status.h>

TNR_BEGIN_DECLARATIONS

typedef enum {
    TNR_COLLECT_MINOR,   /* objects allocated since the last collection */
    TNR_COLLECT_FULL,    /* all objects */
    TNR_COLLECT_COMPACT, /* all objects, moving every one that may move and releasing free memory */
    TNR_COLLECT_CONCURRENT /* begins to collect all objects, unless that is under way, and returns
                            */
} tnr_collection;

/* No program needs to call this. Collects. */
TNR_API tnr_status tnr_collect(tnr_thread *self, tnr_collection collection);

/* Stops the world and checks every reference. TNR_CORRUPT comes with a message that names the first
 * bad reference or missed barrier. Blocks. */
TNR_API tnr_status tnr_verify(tnr_thread *self);

/* Counts memory outside the heap that dead objects would give back, such as buffers that their
 * finalizers free, toward the next collection. Give the negative when it is freed. Collects. */
TNR_API tnr_status tnr_add_foreign_bytes(tnr_thread *self, ptrdiff_t bytes);

enum {
    TNR_PAUSE_BUCKETS = 24
};

typedef struct {
    uint64_t minor_collections;
    uint64_t full_collections;       /* with the world stopped */
    uint64_t concurrent_collections; /* that have ended */
    uint64_t stalls;                 /* collections given up because a thread did not stop */
    uint64_t moved_bytes;            /* copied by all collections */
    uint64_t abandoned_fibers;       /* terminated because nothing could wake them */
    uint64_t helped_traces;          /* collections in which more than one thread traced */
    /* With stack maps, over all collections: frames of each sort, and stacks that could be walked
     * only part of the way. */
    uint64_t exact_frames, conservative_frames, unreadable_stacks;
    uint64_t total_pause_ns, max_pause_ns;
    uint64_t assist_ns; /* that allocating threads have spent marking */
    /* pauses[i] counts those of at least 2^(i-1) and less than 2^i microseconds; the last also
     * counts all longer. */
    uint64_t pauses[TNR_PAUSE_BUCKETS];
    uint64_t live_bytes; /* at the last collection; after a minor one, this includes old objects
                            that have died */
    uint64_t heap_bytes; /* blocks that hold objects */
    uint64_t heap_limit, foreign_bytes;
    bool is_collecting; /* concurrently */
    bool tracks_pages;  /* with the option no_barrier: the kernel is reporting stores */
} tnr_statistics;

typedef enum {
    TNR_PAUSE_BEGINS,
    TNR_PAUSE_ENDS,
    TNR_CYCLE_ENDS /* a concurrent collection */
} tnr_event_type;

typedef struct {
    tnr_event_type type;
    bool full;
    uint64_t duration_ns; /* of the pause, or of the cycle's marking on all threads */
} tnr_event;

/* It runs on whichever thread collects, for one event at a time, while the others run. It may call
 * tnr_get_statistics and libc, but nothing else of the runtime, and must not wait for a lock that
 * is held across an allocation. */
typedef void tnr_event_callback(const tnr_event *event, void *data);

/* Null removes it. Blocks. */
TNR_API tnr_status tnr_set_event_callback(tnr_thread *self, tnr_event_callback *callback,
                                          void *data);

/* Any thread may call it. */
TNR_API tnr_statistics tnr_get_statistics(void);

TNR_END_DECLARATIONS

#endif
