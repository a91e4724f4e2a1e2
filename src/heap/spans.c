#include "heap/spans.h"

#include "heap/cards.h"
#include "heap/pool.h"
#include "platform/futex.h"

enum {
    MAX_WASTE_SHARE = 8, /* at most one part in this many of a span is left over after its cells */
    MIN_FREE_SHARE = 16 /* a span with less than one part in this many free is not worth visiting */
};

_Alignas(CACHE_LINE) futex_lock tnr_heap_lock;

static struct {
    span *in_use;
    size_t handed_out;
    allocation_budget budget;
    atomic_bool expired;
    uint64_t bin_number; /* a bin with any other is empty */
} heap;

void tnr_spans_set_budget(allocation_budget budget)
{
    take_lock(&tnr_heap_lock);
    heap.budget = budget;
    heap.handed_out = 0;
    heap.expired = false;
    drop_lock(&tnr_heap_lock);
}

void tnr_spans_expire_budget(void)
{
    heap.expired = true;
}

bool tnr_spans_budget_expired(void)
{
    return heap.expired;
}

size_t tnr_spans_handed_out(void)
{
    return heap.handed_out;
}

size_t tnr_class_size(size_t size_class)
{
    if (size_class <= TNR_EXACT_SIZE / 8)
        return size_class * 8;
    size_t step = size_class - TNR_EXACT_SIZE / 8 - 1;
    return (9 + step % 8) << (step / 8 + 4);
}

static void describe(span *s, kind *k, size_t cell_size, size_t size_class, size_t blocks)
{
    size_t first = first_block(s);
    uint32_t cells = cell_size > TNR_LARGE_SIZE ? 1 : (uint32_t)(blocks * BLOCK_SIZE / cell_size);
    uint64_t reciprocal = cells == 1 ? 0 : ((UINT64_C(1) << RECIPROCAL_SHIFT) - 1) / cell_size + 1;
    uintptr_t plan = tnr_kind_plan(k, cell_size);
    for (span *block = s; block < s + blocks; block++) {
        block->start = block_start(first);
        block->marks = tnr_space.marks + first * MARKS_PER_BLOCK;
        block->reciprocal = reciprocal;
        block->cell_size = cell_size;
        block->plan = plan;
        block->kind = k;
        block->head = s;
        block->kind_number = (uint16_t)k->number;
        block->size_class = (uint8_t)size_class;
        block->logs_stores = plan && !k->trace && !k->has_ambiguous_slots;
    }
    s->block_count = blocks;
    s->cell_count = s->free_count = cells;
    s->old_count = s->frontier = 0;
    s->sweep_number = tnr_space.sweep_number;
    s->has_hashes = false;
}

static void put_in_use(span *s, span_request request)
{
    s->in_use = true;
    s->receives_copies = request == FOR_COPIES;
    s->next = heap.in_use;
    if (s->next)
        s->next->previous = s;
    heap.in_use = s;
}

static size_t take_blocks(size_t count, span_request request, bool *zeroed)
{
    if (request == WITHIN_BUDGET && tnr_pool_taken() + count > heap.budget.blocks &&
        heap.handed_out >= heap.budget.least_bytes)
        return NO_BLOCK;
    return tnr_pool_take(count,
                         request == FOR_HANDLER  ? WITH_RESERVE
                         : request == FOR_COPIES ? WITH_HALF_RESERVE
                                                 : WITHOUT_RESERVE,
                         zeroed);
}

static span *make_span(kind *k, size_t size_class, span_request request)
{
    size_t cell_size = tnr_class_size(size_class);
    size_t blocks = divide_up(cell_size, BLOCK_SIZE);
    while (blocks * BLOCK_SIZE % cell_size > blocks * BLOCK_SIZE / MAX_WASTE_SHARE)
        blocks++;
    bool zeroed;
    size_t first = take_blocks(blocks, request, &zeroed);
    if (first == NO_BLOCK)
        return NULL;
    span *s = &tnr_space.blocks[first];
    describe(s, k, cell_size, size_class, blocks);
    s->untouched = zeroed;
    return s;
}

static span *pop(span **list)
{
    span *s = *list;
    if (s)
        *list = s->next;
    return s;
}

static bool is_nearly_empty(const span *s)
{
    return s && s->old_count * MIN_FREE_SHARE <= s->cell_count;
}

static bool over_budget(span_request request)
{
    return request == WITHIN_BUDGET && (heap.handed_out >= heap.budget.bytes || heap.expired);
}

bool tnr_spans_charge(size_t bytes)
{
    take_lock(&tnr_heap_lock);
    heap.handed_out += bytes;
    bool spent = over_budget(WITHIN_BUDGET);
    drop_lock(&tnr_heap_lock);
    return spent;
}

static bin *open_bin(kind *k, size_t size_class)
{
    bin *b = &k->bins[size_class];
    if (b->number != heap.bin_number)
        *b = (bin){.number = heap.bin_number};
    return b;
}

span *tnr_span_acquire(kind *k, size_t size_class, span_request request)
{
    span *s = NULL;
    take_lock(&tnr_heap_lock);
    bin *b = open_bin(k, size_class);
    if (!over_budget(request)) {
        if (request == FOR_COPIES)
            s = pop(&b->for_copies);
        else if (tnr_pool_taken() < heap.budget.blocks_for_copying && k->moves &&
                 !is_nearly_empty(b->for_threads))
            s = make_span(k, size_class, WITHIN_BUDGET);
        if (!s)
            s = pop(&b->for_threads);
        if (!s && heap.budget.spares_dense_spans && tnr_pool_taken() < heap.budget.blocks)
            s = make_span(k, size_class, request);
        bool may_dirty = request != WITHIN_BUDGET || !heap.budget.spares_dense_spans ||
                         heap.handed_out < heap.budget.least_bytes;
        if (!s && may_dirty)
            s = pop(&b->dense);
        if (!s && may_dirty)
            s = make_span(k, size_class, request);
        if (!s && request != WITHIN_BUDGET)
            s = pop(&b->for_copies);
    }
    if (s) {
        put_in_use(s, request);
        if (request != FOR_COPIES)
            heap.handed_out += s->free_count * s->cell_size;
    }
    drop_lock(&tnr_heap_lock);
    return s;
}

char *tnr_large_reserve(size_t size, span_request request, bool *zeroed)
{
    size_t blocks = divide_up(size, BLOCK_SIZE);
    take_lock(&tnr_heap_lock);
    size_t first = over_budget(request) ? NO_BLOCK : take_blocks(blocks, request, zeroed);
    if (first != NO_BLOCK)
        heap.handed_out += blocks * BLOCK_SIZE;
    drop_lock(&tnr_heap_lock);
    return first == NO_BLOCK ? NULL : block_start(first);
}

void tnr_large_publish(char *start, size_t size, kind *k)
{
    span *s = &tnr_space.blocks[block_number((uintptr_t)start)];
    take_lock(&tnr_heap_lock);
    describe(s, k, size, 0, divide_up(size, BLOCK_SIZE));
    s->frontier = 1;
    if (k->has_slots)
        tnr_cards_set(start, start + s->block_count * BLOCK_SIZE, DIRTY);
    put_in_use(s, PAST_BUDGET);
    drop_lock(&tnr_heap_lock);
}

void tnr_large_free(span *s)
{
    take_lock(&tnr_heap_lock);
    if (s->in_use) {
        *(s == heap.in_use ? &heap.in_use : &s->previous->next) = s->next;
        if (s->next)
            s->next->previous = s->previous;
        heap.handed_out = excess(heap.handed_out, s->block_count * BLOCK_SIZE);
    }
    s->marks[0] = 0;
    s->free_count = s->cell_count;
    tnr_cards_set(s->start, s->start + s->block_count * BLOCK_SIZE, CLEAN);
    tnr_span_file(s);
    drop_lock(&tnr_heap_lock);
}

span *tnr_spans_in_use(void)
{
    return heap.in_use;
}

span *tnr_spans_take_in_use(void)
{
    span *list = heap.in_use;
    heap.in_use = NULL;
    return list;
}

void tnr_span_use(span *s)
{
    put_in_use(s, PAST_BUDGET);
}

void tnr_spans_empty_bins(void)
{
    heap.bin_number++;
}

void tnr_span_file(span *s)
{
    bin *b = open_bin(s->kind, s->size_class);
    span **list = s->receives_copies                      ? &b->for_copies
                  : !s->kind->moves && !is_mostly_free(s) ? &b->dense
                                                          : &b->for_threads;
    bool was_in_use = s->in_use;
    s->in_use = s->receives_copies = false;
    s->frontier = 0;
    set_treatment(tnr_space.old_blocks, s, s->free_count == s->cell_count ? IGNORE : MARK_IN_PLACE);
    if (s->free_count == s->cell_count) {
        for (size_t i = 0; i < s->block_count; i++)
            s[i].head = NULL;
        tnr_pool_give(first_block(s), s->block_count);
        return;
    }
    if (was_in_use)
        tnr_cards_reset_span(s);
    if (s->free_count * MIN_FREE_SHARE >= s->cell_count) {
        s->next = *list;
        *list = s;
    }
}

void tnr_spans_close(void)
{
    heap = (__typeof__(heap)){0};
}
