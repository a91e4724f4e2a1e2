#include "heap_size.h"

#include <tenure/collect.h>

#include "collect/policy.h"
#include "collect/sizing.h"
#include "heap/pool.h"
#include "heap/spans.h"
#include "lock.h"
#include "platform/machine.h"
#include "settings.h"
#include "thread/world.h"
#include "threads.h"
#include "usage.h"

#define LEAST_ROOM MB

enum {
    PEAK_FACTOR = 4,
    COSTLY_SHARE = 32
};

static size_t granted, peak;
static size_t wanted_limit, machine_limit;
static const char *machine_limit_name;

static size_t memory_beside_heap(void)
{
    return excess(tnr_resident_bytes(), (tnr_pool_taken() + tnr_pool_resident()) * BLOCK_SIZE);
}

/* Whether the collection before this one took a noticeable part of the time since. */
static bool collecting_is_costly(void)
{
    static uint64_t then, paused_then;
    uint64_t now = tnr_now(), paused = tnr_get_statistics().total_pause_ns;
    bool costly = paused == paused_then || (paused - paused_then) * COSTLY_SHARE > now - then;
    then = now;
    paused_then = paused;
    return costly;
}

size_t layer_heap_size(size_t live, size_t live_without_slots)
{
    /* libgc allows for a share of the work of a collection. */
    size_t work =
        2 * excess(live, live_without_slots) + live_without_slots / 4 + tnr_least_nursery() / 2;
    size_t room = work / max_size(GC_free_space_divisor, 1);
    /* It counts an eighth of what is freed, so a program that frees much has a tighter heap. */
    room -= min_size(room / 2, layer_freed_before_collection() / 8);
    /* It does not give back what the program has needed once, unless that needs much less now. */
    peak = max_size(live + room, min_size(peak, PEAK_FACTOR * (live + room)));
    /* A little more memory saves many collections, unless the client has already asked for more. */
    bool generous = collecting_is_costly() && GC_free_space_divisor >= DEFAULT_DIVISOR;
    room = peak - live + (generous ? peak / 4 + memory_beside_heap() / 10 : 0);
    return live +
           max_size(GC_dont_expand ? live / 16 : max_size(room, layer_settings.min_bytes_allocd),
                    LEAST_ROOM);
}

size_t layer_granted_bytes(void)
{
    return granted;
}

static tnr_status make_room(thread *self, void *unused)
{
    (void)self, (void)unused;
    tnr_policy_make_room(granted);
    return TNR_OK;
}

int GC_expand_hp(size_t bytes)
{
    thread *self = thread_of(layer_enter()->self);
    WITH_LOCK;
    size_t size = GC_get_heap_size();
    if (bytes > excess(tnr_pool_limit() * BLOCK_SIZE, size))
        return false;
    granted = size + bytes;
    tnr_with_world_lock(self, make_room, NULL);
    return true;
}

/* No stop comes while the lock is held, so the heap's may be taken outside a section. */
void GC_set_max_heap_size(GC_word bytes)
{
    WITH_LOCK;
    wanted_limit = bytes;
    if (!machine_limit)
        return;
    bool applies = bytes && bytes < machine_limit;
    take_lock(&tnr_heap_lock);
    tnr_pool_set_limit(applies ? bytes : machine_limit,
                       applies ? "GC_set_max_heap_size" : machine_limit_name);
    drop_lock(&tnr_heap_lock);
}

void layer_heap_size_open(void)
{
    machine_limit = tnr_pool_limit() * BLOCK_SIZE;
    machine_limit_name = tnr_pool_limit_name();
    GC_set_max_heap_size(wanted_limit);
}

void layer_resist_growth(void)
{
    if (!tnr_pool_resident() && tnr_pool_taken() * BLOCK_SIZE >= granted)
        tnr_spans_expire_budget();
}
