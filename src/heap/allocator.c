#include "heap/allocator.h"

#include <stdatomic.h>

#include "heap/bytes.h"
#include "heap/cards.h"
#include "platform/memory.h"

enum {
    ZEROING_STEP = 8 * 1024, /* stays in the first-level cache until it is used */
    FIRST_KIND_COUNT = 32
};

static _Atomic(allocator *) all;

static size_t table_size(size_t kind_count)
{
    return kind_count * TNR_RUNS_PER_KIND * sizeof(tnr_run);
}

allocator *tnr_allocator_new(void)
{
    allocator *a = tnr_memory_map(sizeof *a);
    if (!a)
        return NULL;
    a->next = atomic_load(&all);
    while (!atomic_compare_exchange_weak(&all, &a->next, a))
        continue;
    return a;
}

allocator *tnr_allocators(void)
{
    return atomic_load(&all);
}

void tnr_allocators_close(void)
{
    for (allocator *a = atomic_exchange(&all, NULL), *next; a; a = next) {
        next = a->next;
        tnr_memory_unmap(a->runs, table_size(a->kind_count));
        tnr_store_log_free(&a->stores);
        tnr_memory_unmap(a, sizeof *a);
    }
}

void tnr_allocator_abandon(allocator *a)
{
    a->runs = NULL;
    a->kind_count = 0;
    a->stores = (store_log){0};
}

bool tnr_allocator_cover(allocator *a, tnr_kind number)
{
    if (number < a->kind_count)
        return true;
    uint32_t count = FIRST_KIND_COUNT;
    while (count <= number)
        count *= 2;
    tnr_run *runs = tnr_memory_grow(a->runs, table_size(a->kind_count), table_size(count));
    if (!runs)
        return false;
    a->runs = runs;
    a->kind_count = count;
    return true;
}

static size_t index_of_cursor(const span *s, const char *cursor)
{
    return cursor == cells_end(s) ? s->cell_count : cell_index(s, (uintptr_t)cursor);
}

/* Points the run at the first free cells from `index` on. */
static bool open_hole(tnr_run *run, const span *s, size_t index, fill_mode mode)
{
    bool empty = s->free_count == s->cell_count;
    size_t first = empty ? index : find_zero(s->marks, index, s->cell_count);
    if (first == s->cell_count)
        return false;
    size_t end = s->cell_count;
    if (mode == FILL_ONE_CELL)
        end = first + 1;
    else if (mode == FILL_ZEROED)
        end = min_size(end, first + 1 + cell_index(s, (uintptr_t)s->start + ZEROING_STEP));
    if (!empty)
        end = find_nonzero(s->marks, first, end);

    char *low = cell_start(s, first);
    char *high = cell_start(s, end);
    *run = (tnr_run){low, mode == FILL_UNZEROED ? low : high, high, s->cell_size};
    if (mode != FILL_UNZEROED)
        memset(low, 0, (size_t)(high - low));
    if (!empty && s->plan && !s->receives_copies && high - low >= 2 * CARD_SIZE)
        tnr_cards_set(low, high, DIRTY);
    return true;
}

static span *span_of_run(const tnr_run *run)
{
    return run->end ? tnr_space.blocks[block_number((uintptr_t)run->end - 1)].head : NULL;
}

bool tnr_run_advance(tnr_run *run, fill_mode mode)
{
    span *s = span_of_run(run);
    if (!s)
        return false;
    if (open_hole(run, s, index_of_cursor(s, run->cursor), mode))
        return true;
    s->frontier = s->cell_count;
    s->owner = NULL;
    *run = (tnr_run){.cell_size = run->cell_size};
    return false;
}

bool tnr_run_refill(allocator *a, kind *k, size_t run_class, fill_mode mode, span_request request)
{
    tnr_run *run = run_of(a, k, run_class);
    bool busy = run->cell_size != 0;
    if (tnr_run_advance(run, mode))
        return true;
    span *s = tnr_span_acquire(k, tnr_size_class(least_cell_size(k, run_class)), request);
    if (!s)
        return false;
    /* A run that has used up one span will use up this one. */
    if (s->untouched && busy) {
        tnr_memory_populate(s->start, s->block_count * BLOCK_SIZE);
        s->marks[0] = 0; /* its page fault would otherwise fall in a pause */
    }
    s->untouched = false;
    s->owner = a;
    s->run = (size_t)(run - a->runs);
    if (s->free_count == s->cell_count && s->plan && request != FOR_COPIES)
        tnr_cards_set(s->start, s->start + s->block_count * BLOCK_SIZE, DIRTY);
    return open_hole(run, s, 0, mode);
}

size_t tnr_allocators_settle(bool disown)
{
    size_t unreached = 0;
    for (span *s = tnr_spans_in_use(); s; s = s->next) {
        if (!s->owner)
            continue;
        tnr_run *run = &s->owner->runs[s->run];
        s->frontier = (uint32_t)index_of_cursor(s, run->cursor);
        unreached += (size_t)(cells_end(s) - run->cursor);
        if (disown) {
            s->owner = NULL;
            *run = (tnr_run){0};
        }
    }
    return unreached;
}
