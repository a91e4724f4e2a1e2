#include "roots.h"

#include <link.h>

#include "collect/ambiguous.h"
#include "collect/sizing.h"
#include "collect/sweep.h"
#include "collect/work.h"
#include "collection.h"
#include "heap/tagging.h"
#include "lock.h"
#include "messages.h"
#include "registry.h"
#include "threads.h"

#define WORTH_SHARING (2 * MB)

/* Each range is its start, and its end as a number. */
static registry added;
static work_pile excluded, library_data; /* the first is in order */

static GC_has_static_roots_func library_filter;
static bool displacements[MAX_DISPLACEMENT + 1] = {true};
static size_t pushed_bytes;

static void add_range(work_pile *ranges, uintptr_t low, uintptr_t high)
{
    if (low < high && !tnr_pile_add(ranges, &(work_entry){(char *)low, high}, 1))
        layer_abort("no memory for the table of roots");
}

void GC_add_roots(void *low, void *high)
{
    layer_enter();
    WITH_LOCK;
    registry_entry *range = (char *)low < (char *)high ? layer_find(&added, low) : NULL;
    if (range)
        range->data = (char *)high > (char *)range->data ? high : range->data;
    else if ((char *)low < (char *)high && !layer_add(&added, (registry_entry){low, .data = high}))
        layer_abort("no memory for the table of roots");
}

void GC_remove_roots(void *low, void *high)
{
    WITH_LOCK;
    FOR_EACH_REGISTERED (range, &added, false)
        if ((char *)range->key >= (char *)low && (char *)range->data <= (char *)high)
            layer_remove(&added, range);
}

/* Libraries are found anew for each collection. */
void GC_clear_roots(void)
{
    layer_enter();
    GC_remove_roots(NULL, (void *)UINTPTR_MAX);
}

void GC_exclude_static_roots(void *low, void *high)
{
    WITH_LOCK;
    add_range(&excluded, (uintptr_t)low & -WORD_SIZE, round_up((uintptr_t)high, WORD_SIZE));
    work_entry *ranges = excluded.entries;
    for (size_t i = excluded.count; i-- > 1 && ranges[i - 1].address > ranges[i].address;) {
        work_entry later = ranges[i - 1];
        ranges[i - 1] = ranges[i];
        ranges[i] = later;
    }
}

void GC_clear_exclusion_table(void)
{
    WITH_LOCK;
    excluded.count = 0;
}

void GC_register_has_static_roots_callback(GC_has_static_roots_func filter)
{
    library_filter = filter;
}

static void add_segment(const struct dl_phdr_info *library, const ElfW(Phdr) * segment)
{
    uintptr_t low = library->dlpi_addr + segment->p_vaddr, high = low + segment->p_memsz;
    bool is_ours = (uintptr_t)&added - low < segment->p_memsz;
    if (is_ours || (library_filter && !library_filter(library->dlpi_name, (void *)low, high - low)))
        return;
    /* What is read-only after relocation holds nothing from the heap. */
    for (const ElfW(Phdr) *other = library->dlpi_phdr;
         other < library->dlpi_phdr + library->dlpi_phnum; other++)
        if (other->p_type == PT_GNU_RELRO && other->p_vaddr == segment->p_vaddr)
            low += other->p_memsz;
    add_range(&library_data, low, high);
}

static int add_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_LOAD && library->dlpi_phdr[i].p_flags & PF_W)
            add_segment(library, &library->dlpi_phdr[i]);
    return 0;
}

typedef struct {
    void *(*function)(void *);
    void *value;
} held_call;

/* The loader holds its lock around this, and lets the holder take it again. */
static int call_held(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)library, (void)size;
    held_call *call = argument;
    dl_iterate_phdr(add_library, NULL);
    call->value = call->function(call->value);
    return 1;
}

void *layer_with_libraries(void *(*function)(void *), void *argument)
{
    held_call call = {function, argument};
    library_data.count = 0;
    if (GC_no_dls)
        return function(argument);
    dl_iterate_phdr(call_held, &call);
    return call.value;
}

static void *find_in_libraries(void *address)
{
    for (size_t i = 0; i < library_data.count; i++)
        if ((char *)address >= library_data.entries[i].address &&
            (uintptr_t)address < library_data.entries[i].plan)
            return address;
    return NULL;
}

int GC_is_tmp_root(void *address)
{
    WITH_LOCK;
    return layer_with_libraries(find_in_libraries, address) != NULL;
}

static void push(const char *low, const char *high, bool like_stack)
{
    if (!layer_tracer || low >= high)
        return;
    tnr_trace_range(layer_tracer, low, high, like_stack);
    pushed_bytes += (size_t)(high - low);
}

static void push_unless_excluded(const char *low, const char *high)
{
    for (size_t i = 0; i < excluded.count && excluded.entries[i].address < high; i++) {
        const char *end = (char *)excluded.entries[i].plan;
        push(low, excluded.entries[i].address, false);
        low = end > low ? end : low;
    }
    push(low, high, false);
}

size_t layer_trace_ranges(void)
{
    pushed_bytes = 0;
    tnr_value_tagging.displacements = GC_all_interior_pointers ? NULL : displacements;
    if (GC_push_other_roots)
        GC_push_other_roots();
    /* Only now, so that none of the client's mark procedures runs beside that function. */
    if (tnr_old_bytes() + tnr_least_nursery() > WORTH_SHARING)
        tnr_work_share_early();
    for (size_t i = 0; i < library_data.count; i++)
        push_unless_excluded(library_data.entries[i].address, (char *)library_data.entries[i].plan);
    FOR_EACH_REGISTERED (range, &added, false)
        push_unless_excluded(range->key, range->data);
    return pushed_bytes;
}

void GC_push_all(void *low, void *high)
{
    push(low, high, false);
}

void GC_push_all_eager(void *low, void *high)
{
    push(low, high, true);
}

void GC_push_conditional(void *low, void *high, int all)
{
    (void)all;
    push(low, high, false);
}

/* Those are always traced. */
void GC_push_finalizer_structures(void)
{
}

void GC_register_displacement(size_t offset)
{
    if (offset >= MAX_DISPLACEMENT)
        layer_abort("GC_register_displacement takes an offset below 4096");
    displacements[offset] = true;
}

bool layer_is_valid_displacement(size_t offset)
{
    return GC_all_interior_pointers || displacements[min_size(offset, MAX_DISPLACEMENT)];
}
