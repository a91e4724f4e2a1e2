#include "usage.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <tenure/collect.h>

#include "collect/sweep.h"
#include "heap/pool.h"
#include "heap_size.h"
#include "lock.h"
#include "platform/error.h"
#include "threads.h"

static struct {
    size_t allocated_before; /* the last collection */
    size_t used_before, freed_before, reclaimed, reclaimed_before;
    size_t reported_size;
    _Atomic size_t total, claimed_allocated, claimed_freed;
    uint64_t pause_at_start;
    bool is_measuring;
    pid_t summarised;
} usage;

static size_t used_bytes(void)
{
    return tnr_old_bytes() + tnr_spans_handed_out();
}

size_t GC_get_heap_size(void)
{
    return max_size((tnr_pool_taken() + tnr_pool_resident()) * BLOCK_SIZE, layer_granted_bytes());
}

size_t GC_get_free_bytes(void)
{
    return excess(GC_get_heap_size(), tnr_pool_taken() * BLOCK_SIZE);
}

size_t GC_get_obtained_from_os_bytes(void)
{
    return max_size(tnr_pool_used() * BLOCK_SIZE, layer_granted_bytes());
}

size_t GC_get_unmapped_bytes(void)
{
    return excess(GC_get_obtained_from_os_bytes(), GC_get_heap_size());
}

size_t GC_get_memory_use(void)
{
    return tnr_pool_taken() * BLOCK_SIZE;
}

size_t GC_get_bytes_since_gc(void)
{
    return tnr_spans_handed_out() + usage.claimed_allocated;
}

/* Freeing a large object gives back its part of the budget, but this never decreases. */
size_t GC_get_total_bytes(void)
{
    size_t total = max_size(usage.total, usage.allocated_before + GC_get_bytes_since_gc());
    usage.total = total;
    return total;
}

size_t GC_get_expl_freed_bytes_since_gc(void)
{
    WITH_LOCK;
    size_t bytes = usage.claimed_freed;
    for (const client *c = layer_clients(); c; c = c->next)
        bytes += c->freed_bytes;
    return bytes;
}

void GC_incr_bytes_allocd(size_t bytes)
{
    usage.claimed_allocated += bytes;
}

void GC_incr_bytes_freed(size_t bytes)
{
    usage.claimed_freed += bytes;
}

void layer_count_allocation(void)
{
    usage.allocated_before = GC_get_total_bytes();
    usage.freed_before = GC_get_expl_freed_bytes_since_gc();
    usage.claimed_allocated = usage.claimed_freed = 0;
    usage.used_before = used_bytes();
}

size_t layer_freed_before_collection(void)
{
    return usage.freed_before;
}

void layer_count_reclamation(void)
{
    usage.reclaimed_before += usage.reclaimed;
    usage.reclaimed = excess(usage.used_before, tnr_old_bytes());
    GC_on_heap_resize_proc listener = GC_get_on_heap_resize();
    if (listener && GC_get_heap_size() != usage.reported_size)
        listener(usage.reported_size = GC_get_heap_size());
}

void GC_get_heap_usage_safe(GC_word *size, GC_word *free, GC_word *unmapped, GC_word *since,
                            GC_word *total)
{
    WITH_LOCK;
    GC_word *const places[] = {size, free, unmapped, since, total};
    const GC_word values[] = {GC_get_heap_size(), GC_get_free_bytes(), GC_get_unmapped_bytes(),
                              GC_get_bytes_since_gc(), GC_get_total_bytes()};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i])
            *places[i] = values[i];
}

size_t GC_get_prof_stats(struct GC_prof_stats_s *result, size_t size)
{
    WITH_LOCK;
    const struct GC_prof_stats_s known = {
        .heapsize_full = GC_get_heap_size() + GC_get_unmapped_bytes(),
        .free_bytes_full = GC_get_free_bytes() + GC_get_unmapped_bytes(),
        .unmapped_bytes = GC_get_unmapped_bytes(),
        .bytes_allocd_since_gc = GC_get_bytes_since_gc(),
        .allocd_bytes_before_gc = usage.allocated_before,
        .non_gc_bytes = GC_non_gc_bytes,
        .gc_no = GC_gc_no,
        .markers_m1 = (GC_word)GC_parallel,
        .bytes_reclaimed_since_gc = usage.reclaimed,
        .reclaimed_bytes_before_gc = usage.reclaimed_before,
        .expl_freed_bytes_since_gc = GC_get_expl_freed_bytes_since_gc(),
        .obtained_from_os_bytes = GC_get_obtained_from_os_bytes()};
    memset(result, 0xff, size);
    memcpy(result, &known, min_size(size, sizeof known));
    return min_size(size, sizeof known);
}

size_t GC_get_prof_stats_unsafe(struct GC_prof_stats_s *result, size_t size)
{
    return GC_get_prof_stats(result, size);
}

size_t GC_get_size_map_at(int size)
{
    if (size < 0 || size >= TNR_LARGE_SIZE)
        return SIZE_MAX;
    return tnr_class_size(tnr_size_class(padded((size_t)size, NORMAL)));
}

void GC_start_performance_measurement(void)
{
    if (!usage.is_measuring)
        usage.pause_at_start = tnr_get_statistics().total_pause_ns;
    usage.is_measuring = true;
}

unsigned long GC_get_full_gc_total_time(void)
{
    uint64_t paused = tnr_get_statistics().total_pause_ns - usage.pause_at_start;
    return usage.is_measuring ? (unsigned long)(paused / TNR_MILLISECOND) : 0;
}

void GC_dump_regions(void)
{
    FOR_EACH_SPAN (s)
        GC_printf("%p: %u %s cells of %zu bytes, %u of them live at the last collection\n",
                  (void *)s->start, s->cell_count, s->kind->name, s->cell_size, s->old_count);
}

void GC_dump_named(const char *name)
{
    if (name)
        GC_printf("\n***GC Dump %s\n", name);
    else
        GC_printf("\n***GC Dump collection #%lu\n", GC_gc_no);
    GC_printf("Heap of %zu bytes, %zu of them free\n", GC_get_heap_size(), GC_get_free_bytes());
    GC_dump_regions();
}

void GC_dump(void)
{
    WITH_LOCK;
    GC_dump_named(NULL);
}

void GC_print_free_list(int number, size_t granules)
{
    FOR_EACH_SPAN (s)
        if (kind_in(s) == number && s->cell_size == granules * GC_GRANULE_BYTES)
            for (size_t index = s->in_use ? s->cell_count : 0; index < s->cell_count; index++)
                if (!s->marks[index])
                    GC_printf("Free cell %p\n", (void *)cell_start(s, index));
}

void layer_summarise_at_exit(void)
{
    usage.summarised = getpid();
}

static __attribute__((destructor)) void summarise(void)
{
    if (usage.summarised != getpid())
        return;
    tnr_statistics s = tnr_get_statistics();
    struct rusage resources;
    getrusage(RUSAGE_SELF, &resources);
    tnr_print_line("%s: %llu full and %llu minor collections took %.1f ms, the longest %.1f ms",
                   program_invocation_short_name, (unsigned long long)s.full_collections,
                   (unsigned long long)s.minor_collections,
                   (double)s.total_pause_ns / TNR_MILLISECOND,
                   (double)s.max_pause_ns / TNR_MILLISECOND);
    tnr_print_line("%s: allocated %.1f MB, live %.1f MB, heap %.1f MB, peak memory %.1f MB",
                   program_invocation_short_name, (double)GC_get_total_bytes() / MB,
                   (double)s.live_bytes / MB, (double)GC_get_obtained_from_os_bytes() / MB,
                   (double)resources.ru_maxrss / KB);
}
