/* Allocation's slow path. It takes cells only inside a sequence, and collects only outside one: it
 * leaves, collects, and tries again. */
#include <string.h>

#include "collect/collector.h"
#include "collect/pacing.h"
#include "collect/sweep.h"
#include "heap/allocator.h"
#include "heap/pool.h"
#include "platform/error.h"

typedef struct {
    kind *kind;
    size_t size, run_class;
    fill_mode fill;
    thread *thread;
    char *reserved; /* for a large object */
    bool zeroed, granted;
} cell_request;

static _Atomic size_t stress_count;

static tnr_status refuse_size(const kind *k, size_t size)
{
    if (size > PTRDIFF_MAX)
        return tnr_fail(TNR_INVALID, "cannot allocate kind %s: the size overflows, or is negative",
                        k->name);
    if (size < k->size || (k->fixed_size && size > k->size))
        return tnr_fail(TNR_INVALID, "cannot allocate kind %s with size %zu: it has %s %zu",
                        k->name, size, k->fixed_size ? "exactly" : "at least", k->size);
    return TNR_OK;
}

static tnr_status understand(tnr_kind number, size_t size, tnr_claim_mode mode, cell_request *r)
{
    kind *k = tnr_kind_find(number);
    if (!k)
        return tnr_fail(TNR_INVALID, "cannot allocate: %u is not a kind%s", number,
                        !number              ? "; tnr_kind_define failed, or was not called"
                        : number < TNR_BYTES ? ", but a type of slot"
                                             : "");
    if (mode == TNR_CLAIM_OWN_SIZE)
        size = k->size;
    tnr_status status = refuse_size(k, size);
    if (status != TNR_OK)
        return status;
    *r = (cell_request){.kind = k, .size = size, .fill = FILL_ZEROED, .thread = current_thread()};
    if (mode != TNR_CLAIM_OWN_SIZE && size && size <= TNR_LARGE_SIZE)
        r->run_class = tnr_size_class(size);
    if (tnr_stress_interval)
        r->fill = FILL_ONE_CELL;
    else if (mode == TNR_CLAIM_UNFILLED &&
             (size > TNR_LARGE_SIZE ? !k->has_slots : least_cell_size(k, r->run_class) == size))
        r->fill = FILL_UNZEROED;
    return TNR_OK;
}

/* Gets a run with a cell in it, or the blocks of a large object. The thread is pseudo-atomic, or
 * has stopped the world. */
static bool obtain(cell_request *r, span_request request)
{
    if (r->size > TNR_LARGE_SIZE) {
        if (!r->reserved)
            r->reserved = tnr_large_reserve(r->size, request, &r->zeroed);
        return r->reserved != NULL;
    }
    thread *self = r->thread;
    if (!self->carrier->allocator)
        self->carrier->allocator = tnr_allocator_new();
    allocator *a = self->carrier->allocator;
    if (!a || !tnr_allocator_cover(a, r->kind->number))
        return false;
    self->public.runs = a->runs;
    self->public.kind_count = a->kind_count;
    const tnr_run *run = run_of(a, r->kind, r->run_class);
    return run->cursor < run->zeroed_end ||
           tnr_run_refill(a, r->kind, r->run_class, r->fill, request);
}

/* Returns a cell inside an open sequence, or null outside. */
static char *claim(cell_request *r, span_request request)
{
    tnr_thread *self = &r->thread->public;
    tnr_sequence_begin(self);
    bool obtained = obtain(r, request);
    if (obtained && !r->reserved)
        return bump(run_of(r->thread->carrier->allocator, r->kind, r->run_class));
    tnr_sequence_end(self);
    if (!obtained)
        return NULL;
    size_t size = round_up(r->size, MIN_CELL_SIZE);
    if (!r->zeroed && r->fill != FILL_UNZEROED)
        memset(r->reserved, 0, size);
    tnr_sequence_begin(self);
    tnr_large_publish(r->reserved, size, r->kind);
    return r->reserved;
}

static span_request last_resort(const cell_request *r)
{
    return r->thread->handles_exhaustion ? FOR_HANDLER : PAST_BUDGET;
}

static void obtain_before_others(void *request)
{
    cell_request *r = request;
    r->granted = obtain(r, last_resort(r));
}

static void report_exhaustion(const cell_request *r, const char *circumstance)
{
    size_t taken = tnr_pool_taken() * BLOCK_SIZE, limit = tnr_pool_limit() * BLOCK_SIZE;
    bool has_room = taken + r->size + BLOCK_SIZE < limit - limit / 16;
    tnr_fail(
        TNR_NO_MEMORY,
        "out of memory for %zu bytes of kind %s%s: the heap has %zu KB, and %s allows %zu KB%s",
        r->size, r->kind->name, circumstance, taken / KB, tnr_pool_limit_name(), limit / KB,
        has_room ? ", but not in one piece, or the system refused it" : "");
}

/* No collection could help. */
static bool exceeds_limit(const cell_request *r)
{
    size_t limit = tnr_pool_limit() * BLOCK_SIZE;
    if (r->size > limit)
        tnr_fail(TNR_NO_MEMORY, "cannot allocate %zu bytes of kind %s: %s allows %zu", r->size,
                 r->kind->name, tnr_pool_limit_name(), limit);
    return r->size > limit;
}

static bool stress_is_due(void)
{
    return tnr_stress_interval && ++stress_count % tnr_stress_interval == 0;
}

static char *claim_or_collect(cell_request *r)
{
    if (exceeds_limit(r))
        return NULL;
    if (stress_is_due())
        tnr_collect_for_stress(r->thread);
    tnr_start_threads_if_worthwhile(r->thread);
    tnr_pay_for(r->thread, max_size(r->size, 1));
    uint64_t budget_number = tnr_budget_number();
    char *cell = claim(r, WITHIN_BUDGET);
    if (cell)
        return cell;
    tnr_status status = tnr_collect_for_budget(r->thread, budget_number);
    /* A run that was granted is lost again only if another thread collects first. */
    for (r->granted = true; !(cell = claim(r, last_resort(r))) && status == TNR_OK && r->granted;)
        status = tnr_collect_for_memory(r->thread, obtain_before_others, r);
    if (!cell && status == TNR_STALLED)
        tnr_fail(TNR_NO_MEMORY, "out of memory, and cannot collect: %s", tnr_error_message());
    else if (!cell)
        report_exhaustion(r, "");
    return cell;
}

/* Dead objects take room until their finalizers have run. Those may keep them, so this goes on only
 * while enough is freed, even if other threads get it. */
static char *claim_or_finalize(cell_request *r)
{
    size_t before_last = 0;
    for (bool first = true;; first = false) {
        size_t before = tnr_shrinkage();
        char *cell = claim_or_collect(r);
        if (cell || (!first && tnr_shrinkage() - before_last < max_size(r->size, BLOCK_SIZE)) ||
            !tnr_thread_hooks.await_finalizers(r->thread))
            return cell;
        before_last = before;
    }
}

static char *claim_in_section(cell_request *r)
{
    if (r->thread->public.atomic_depth > INT32_MAX) {
        tnr_fail(TNR_WRONG_STATE,
                 "cannot allocate: tnr_atomic_end was called with no section open");
        return NULL;
    }
    r->thread->spent_budget = tnr_budget_number();
    char *cell = claim(r, WITHIN_BUDGET);
    if (!cell || stress_is_due())
        set_interrupted(r->thread, COLLECTION_OWED);
    if (!cell && !(cell = claim(r, last_resort(r))))
        report_exhaustion(r, " in a pseudo-atomic section, which cannot collect");
    return cell;
}

static NEVER_INLINE void *claim_with_checks(tnr_thread *self, tnr_kind number, size_t size,
                                            tnr_claim_mode mode)
{
    IN_RUNTIME;
    end_inline_sequence(self);
    cell_request r = {0};
    if (check_caller(self, "allocate") != TNR_OK || understand(number, size, mode, &r) != TNR_OK)
        return NULL;
    if (self->atomic_depth)
        return claim_in_section(&r);
    if (check_may_collect(self, "allocate") != TNR_OK)
        return NULL;
    char *cell;
    do
        cell = claim_or_finalize(&r);
    while (!cell && tnr_thread_hooks.out_of_memory(r.thread, r.size));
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
        if (self == (tnr_thread *)current_thread() &&
            tnr_run_advance(run, unzeroed ? FILL_UNZEROED : FILL_ZEROED))
            return bump(run);
    }
    return claim_with_checks(self, number, size, mode);
}
