/* Allocation's slow path. It takes cells only inside a sequence, and collects only outside one: it
 * leaves, collects, and tries again. */
#include <string.h>

#include "collect/collector.h"
#include "heap/allocator.h"
#include "heap/pool.h"
#include "platform/error.h"

typedef struct {
    kind *kind;
    size_t size, run_class;
    fill_mode fill;
} cell_request;

static _Atomic size_t stress_count;

static tnr_status refuse_size(const kind *k, size_t size)
{
    if (size > PTRDIFF_MAX)
        return tnr_fail(TNR_INVALID, "cannot allocate a %s: its size overflows, or is negative",
                        k->name);
    if (size < k->size || (k->fixed_size && size > k->size))
        return tnr_fail(TNR_INVALID, "cannot allocate a %s of %zu bytes: it has %s %zu", k->name,
                        size, k->fixed_size ? "exactly" : "at least", k->size);
    if (size > tnr_pool_limit() * BLOCK_SIZE)
        return tnr_fail(TNR_NO_MEMORY, "cannot allocate a %s of %zu bytes: the heap's limit is %zu",
                        k->name, size, tnr_pool_limit() * BLOCK_SIZE);
    return TNR_OK;
}

static tnr_status understand(tnr_kind number, size_t size, tnr_claim_mode mode, cell_request *r)
{
    kind *k = tnr_kind_find(number);
    if (!k)
        return tnr_fail(TNR_INVALID, "cannot allocate: %u is not a kind%s", number,
                        number ? "" : "; tnr_kind_define failed, or was not called");
    if (mode == TNR_CLAIM_OWN_SIZE)
        size = k->size;
    tnr_status status = refuse_size(k, size);
    if (status != TNR_OK)
        return status;
    *r = (cell_request){k, size, 0, FILL_ZEROED};
    if (mode != TNR_CLAIM_OWN_SIZE && size && size <= TNR_LARGE_SIZE)
        r->run_class = tnr_size_class(size);
    if (tnr_stress_interval)
        r->fill = FILL_ONE_CELL;
    else if (mode == TNR_CLAIM_UNFILLED && least_cell_size(k, r->run_class) == size)
        r->fill = FILL_UNZEROED;
    return TNR_OK;
}

/* Each of these two returns a cell inside an open sequence, or null outside. */
static char *claim_small(thread *self, const cell_request *r, span_request request)
{
    tnr_sequence_begin(&self->public);
    if (!self->allocator)
        self->allocator = tnr_allocator_new();
    allocator *a = self->allocator;
    if (a && tnr_allocator_cover(a, r->kind->number)) {
        self->public.runs = a->runs;
        self->public.kind_count = a->kind_count;
        tnr_run *run = run_of(a, r->kind, r->run_class);
        if (run->cursor < run->zeroed_end ||
            tnr_run_refill(a, r->kind, r->run_class, r->fill, request))
            return bump(run);
    }
    tnr_sequence_end(&self->public);
    return NULL;
}

static char *claim_large(thread *self, const cell_request *r, span_request request)
{
    size_t size = round_up(r->size, MIN_CELL_SIZE);
    bool zeroed = false;
    tnr_sequence_begin(&self->public);
    char *start = tnr_large_reserve(size, request, &zeroed);
    tnr_sequence_end(&self->public);
    if (!start)
        return NULL;
    if (!zeroed)
        memset(start, 0, size);
    tnr_sequence_begin(&self->public);
    tnr_large_publish(start, size, r->kind);
    return start;
}

static char *claim(thread *self, const cell_request *r, span_request request)
{
    return r->size > TNR_LARGE_SIZE ? claim_large(self, r, request) : claim_small(self, r, request);
}

static char *claim_or_collect(thread *self, const cell_request *r)
{
    if (tnr_stress_interval && ++stress_count % tnr_stress_interval == 0)
        tnr_collect_for(self, STRESS, 0);
    uint64_t budget_number = tnr_budget_number();
    char *cell = claim(self, r, WITHIN_BUDGET);
    if (cell)
        return cell;
    tnr_status status = tnr_collect_for(self, BUDGET_SPENT, budget_number);
    cell = claim(self, r, PAST_BUDGET);
    /* The first full collection finds the sparse spans, and the second empties them. */
    for (int round = 0; !cell && status == TNR_OK && round < 2; round++) {
        status = tnr_collect_for(self, OUT_OF_MEMORY, 0);
        cell = claim(self, r, PAST_BUDGET);
    }
    if (!cell && status == TNR_STALLED)
        tnr_fail(TNR_NO_MEMORY, "out of memory, and cannot collect: %s", tnr_error_message());
    else if (!cell)
        tnr_fail(TNR_NO_MEMORY,
                 "out of memory for a %s of %zu bytes: the heap has %zu KB and may "
                 "have %zu KB",
                 r->kind->name, r->size, tnr_pool_taken() * BLOCK_SIZE / KB,
                 tnr_pool_limit() * BLOCK_SIZE / KB);
    return cell;
}

static NEVER_INLINE void *claim_with_checks(tnr_thread *self, tnr_kind number, size_t size,
                                            tnr_claim_mode mode)
{
    if (self && self == tnr_self())
        tnr_sequence_end(self);
    else if (self)
        self->in_sequence = 0; /* undoes what the inline code did to another thread's record */
    cell_request r = {0};
    if (check_caller(self, "allocate") != TNR_OK || understand(number, size, mode, &r) != TNR_OK)
        return NULL;
    if (!self->atomic_depth)
        return claim_or_collect(thread_of(self), &r);
    char *cell = claim(thread_of(self), &r, PAST_BUDGET);
    if (!cell)
        tnr_fail(TNR_NO_MEMORY, "out of memory in a pseudo-atomic section, which cannot collect");
    return cell;
}

void *tnr_claim_slowly(tnr_thread *self, tnr_kind number, size_t size, tnr_claim_mode mode)
{
    /* Mostly the run has only come to an old cell. It has had a span, so its kind and size are
     * good.
     */
    if (self && self->in_sequence && number < self->kind_count && !tnr_stress_interval) {
        size_t run_class = mode == TNR_CLAIM_OWN_SIZE ? 0 : tnr_size_class(size);
        tnr_run *run = &self->runs[(size_t)number * TNR_RUNS_PER_KIND + run_class];
        bool unzeroed = mode == TNR_CLAIM_UNFILLED && run->cell_size == size;
        if (self == (tnr_thread *)tnr_current_thread &&
            tnr_run_advance(run, unzeroed ? FILL_UNZEROED : FILL_ZEROED))
            return bump(run);
    }
    return claim_with_checks(self, number, size, mode);
}
