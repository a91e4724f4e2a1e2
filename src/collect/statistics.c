#include "collect/statistics.h"

#include <tenure/collect.h>

#include "collect/cycle.h"
#include "collect/sizing.h"
#include "collect/stores.h"
#include "heap/pool.h"
#include "platform/error.h"
#include "thread/world.h"

/* Each is read whole, though a thread that is not attached may see a collection half counted. */
static struct {
    _Atomic uint64_t minors, fulls, cycles, stalls, moved, helped, total_pause, max_pause, assists,
        live, abandoned, exact_frames, conservative_frames, unreadable_stacks;
    _Atomic uint64_t pauses[TNR_PAUSE_BUCKETS];
    bool log, cycle_unannounced;
    tnr_event_callback *callback;
    void *data;
} counts;

void tnr_statistics_open(bool log)
{
    counts = (__typeof__(counts)){.log = log};
}

static unsigned long long microseconds(uint64_t duration)
{
    return duration / TNR_MICROSECOND;
}

void tnr_count_collection(const collection_outcome *outcome, size_t moved, bool helped)
{
    ++*(outcome->full ? &counts.fulls : &counts.minors);
    counts.moved += moved;
    counts.helped += helped;
    counts.live = tnr_old_bytes();
    if (counts.log)
        tnr_print_line("%s in %llu us after %llu us: allocated %zu KB, survived %zu KB, moved %zu "
                       "KB, old %zu KB, heap %zu KB",
                       outcome->full       ? "full"
                       : outcome->untraced ? "untraced"
                                           : "minor",
                       microseconds(outcome->pause), microseconds(outcome->mutator_time),
                       outcome->allocated / KB, outcome->swept.survived / KB, moved / KB,
                       tnr_old_bytes() / KB, tnr_pool_taken() * BLOCK_SIZE / KB);
}

void tnr_count_moved(size_t bytes)
{
    counts.moved += bytes;
}

void tnr_count_cycle(void)
{
    counts.live = tnr_old_bytes();
    counts.cycles++;
    counts.cycle_unannounced = true;
    if (counts.log)
        tnr_print_line("concurrent in %llu us of marking: old %zu KB, heap %zu KB, limit %zu KB",
                       microseconds(tnr_cycle_time()), tnr_old_bytes() / KB,
                       tnr_pool_taken() * BLOCK_SIZE / KB, tnr_size.limit / KB);
}

void tnr_count_abandoned(void)
{
    counts.abandoned++;
}

void tnr_count_frames(const frame_counts *frames)
{
    counts.exact_frames += frames->exact;
    counts.conservative_frames += frames->conservative;
    counts.unreadable_stacks += frames->unreadable;
}

void tnr_count_assist(uint64_t duration)
{
    counts.assists += duration;
}

static void announce(tnr_event event)
{
    thread *self = current_thread();
    if (!counts.callback)
        return;
    if (self)
        self->announces = true;
    counts.callback(&event, counts.data);
    if (self)
        self->announces = false;
}

void tnr_announce_pause(bool full)
{
    announce((tnr_event){TNR_PAUSE_BEGINS, full, 0});
}

void tnr_announce_cycle(void)
{
    if (counts.cycle_unannounced)
        announce((tnr_event){TNR_CYCLE_ENDS, true, tnr_cycle_time()});
    counts.cycle_unannounced = false;
}

void tnr_count_pause(bool full, uint64_t duration, bool stopped)
{
    if (stopped) {
        size_t bucket = 0;
        while (bucket < TNR_PAUSE_BUCKETS - 1 && microseconds(duration) >> bucket)
            bucket++;
        counts.pauses[bucket]++;
        counts.total_pause += duration;
        if (duration > counts.max_pause)
            counts.max_pause = duration;
    } else {
        counts.stalls++;
        if (counts.log)
            tnr_print_line("collection given up: %s", tnr_error_message());
    }
    announce((tnr_event){TNR_PAUSE_ENDS, full, duration});
    tnr_announce_cycle();
}

tnr_status tnr_set_event_callback(tnr_thread *self, tnr_event_callback *callback, void *data)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "set the event callback");
    if (status != TNR_OK)
        return status;
    tnr_world_lock(thread_of(self));
    counts.callback = callback;
    counts.data = data;
    tnr_world_unlock();
    return TNR_OK;
}

tnr_statistics tnr_get_statistics(void)
{
    tnr_statistics statistics = {.minor_collections = counts.minors,
                                 .full_collections = counts.fulls,
                                 .concurrent_collections = counts.cycles,
                                 .stalls = counts.stalls,
                                 .moved_bytes = counts.moved,
                                 .abandoned_fibers = counts.abandoned,
                                 .helped_traces = counts.helped,
                                 .exact_frames = counts.exact_frames,
                                 .conservative_frames = counts.conservative_frames,
                                 .unreadable_stacks = counts.unreadable_stacks,
                                 .total_pause_ns = counts.total_pause,
                                 .max_pause_ns = counts.max_pause,
                                 .assist_ns = counts.assists,
                                 .live_bytes = counts.live,
                                 .heap_bytes = (uint64_t)tnr_pool_taken() * BLOCK_SIZE,
                                 .heap_limit = (uint64_t)tnr_pool_limit() * BLOCK_SIZE,
                                 .foreign_bytes = tnr_foreign_bytes(),
                                 .is_collecting = tnr_cycle_phase() != RESTING,
                                 .tracks_pages = tnr_pages_are_tracked()};
    for (size_t i = 0; i < TNR_PAUSE_BUCKETS; i++)
        statistics.pauses[i] = counts.pauses[i];
    return statistics;
}
