#include "collect/statistics.h"

#include <stdatomic.h>

#include <tenure/collect.h>

#include "heap/pool.h"
#include "platform/error.h"

/* Each is read whole, though a thread that is not attached may see a collection half counted. */
static struct {
    _Atomic uint64_t minors, fulls, stalls, moved, helped, total_pause, max_pause, live;
} counts;

void tnr_statistics_reset(void)
{
    counts = (__typeof__(counts)){0};
}

void tnr_count_collection(const collection_outcome *outcome, size_t moved, bool helped, bool log)
{
    ++*(outcome->full ? &counts.fulls : &counts.minors);
    counts.moved += moved;
    counts.helped += helped;
    counts.live = outcome->swept.old_bytes;
    if (log)
        tnr_print_line("%s in %llu us after %llu us: allocated %zu KB, survived %zu KB, moved %zu "
                       "KB, old %zu KB, heap %zu KB",
                       outcome->full ? "full" : "minor", (unsigned long long)outcome->pause / 1000,
                       (unsigned long long)outcome->mutator_time / 1000, outcome->allocated / KB,
                       outcome->swept.survived / KB, moved / KB, outcome->swept.old_bytes / KB,
                       tnr_pool_taken() * BLOCK_SIZE / KB);
}

void tnr_count_pause(uint64_t duration)
{
    counts.total_pause += duration;
    if (duration > counts.max_pause)
        counts.max_pause = duration;
}

void tnr_count_stall(bool log)
{
    counts.stalls++;
    if (log)
        tnr_print_line("collection given up: %s", tnr_error_message());
}

tnr_statistics tnr_get_statistics(void)
{
    return (tnr_statistics){.minor_collections = counts.minors,
                            .full_collections = counts.fulls,
                            .stalls = counts.stalls,
                            .moved_bytes = counts.moved,
                            .helped_traces = counts.helped,
                            .total_pause_ns = counts.total_pause,
                            .max_pause_ns = counts.max_pause,
                            .live_bytes = counts.live,
                            .heap_bytes = (uint64_t)tnr_pool_taken() * BLOCK_SIZE};
}
