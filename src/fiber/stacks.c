/* A chunk is one mapping: a header, and then slots of one size. From the bottom, a slot has a
 * guard, the reserve, the stack and the record. A slot is in use, or *warm*, when it is free but
 * has its record and pages, or *cold*. Stacks in use count as foreign memory, so that collections
 * find the fibers that were abandoned. */
#include "fiber/stacks.h"

#include <string.h>

#include <tenure/collect.h>

#include "collect/collector.h"
#include "collect/sizing.h"
#include "control/lifecycle.h"
#include "control/registry.h"
#include "control/stack_guard.h"
#include "control/timers.h"
#include "platform/machine.h"
#include "platform/memory.h"
#include "platform/sanitizer.h"

#define SMALLEST_STACK (16 * KB)
#define LARGEST_STACK (1024 * MB)
#define GUARD (32 * KB)
#define RUNTIMES_SHARE (20 * KB) /* for the record, a preemption's registers, and a collection */
#define CHUNK_SIZE (32 * MB)     /* or one slot */

enum {
    CLASSES = 17,
    DEFAULT_CLASS = 4,
    BATCH = 32, /* that a worker takes or returns at a time */
    RELEASED_AT_A_TIME = 64,
    /* Records at one offset in their pages would share a few sets of each cache. */
    COLOURS = 8,
    COLOUR_STEP = 2 * CACHE_LINE
};

typedef struct stack_chunk {
    fiber_chunk table;
    uint32_t first_number;
    uint8_t stack_class;
    /* Guarded by the lock. */
    uint64_t cold;
    struct stack_chunk *next_with_cold;
    /* Whoever has the slot owns these. */
    bool is_guarded[CHUNK_SLOTS];
    tnr_thread_id last_ids[CHUNK_SLOTS];
} stack_chunk;

typedef struct {
    fiber *warm;
    size_t warm_count, least_warm, surplus;
    stack_chunk *with_cold;
} stack_pool;

static struct {
    futex_lock lock;
    stack_pool pools[CLASSES];
    /* Stacks in use; and since the collection that began this budget, the fewest, and the most by
     * which they have risen above that. */
    size_t in_use, fewest, rise;
    uint64_t budget;
    _Atomic size_t protected_guards; /* each of which takes two mappings */
    _Atomic size_t most_mappings;
} stacks;

static size_t guard_size(void)
{
    return round_up(GUARD, tnr_page_size());
}

static size_t header_size(void)
{
    return round_up(sizeof(stack_chunk), tnr_page_size());
}

static size_t slot_size(size_t stack_class)
{
    return guard_size() + round_up(FIBER_RESERVE + RUNTIMES_SHARE + (SMALLEST_STACK << stack_class),
                                   tnr_page_size());
}

static size_t slot_count(size_t stack_class)
{
    return max_size(min_size(CHUNK_SIZE / slot_size(stack_class), CHUNK_SLOTS), 1);
}

static size_t chunk_size(size_t stack_class)
{
    return header_size() + slot_count(stack_class) * slot_size(stack_class);
}

static uint64_t all_slots(const stack_chunk *chunk)
{
    return UINT64_MAX >> (CHUNK_SLOTS - slot_count(chunk->stack_class));
}

static memory_range slot_at(stack_chunk *chunk, size_t index)
{
    char *low = (char *)chunk + header_size() + index * slot_size(chunk->stack_class);
    return (memory_range){low, low + slot_size(chunk->stack_class)};
}

static ptrdiff_t bytes_of(size_t count)
{
    return (ptrdiff_t)(count * tnr_page_size());
}

/* Only a new rise brings a collection nearer, so batches of fibers that come and go cost none. It
 * waits for the end of the caller's section. */
static void count_taken(thread *self, size_t count)
{
    take_lock(&stacks.lock);
    if (stacks.budget != tnr_budget_number()) {
        stacks.budget = tnr_budget_number();
        stacks.fewest = stacks.in_use;
        stacks.rise = 0;
    }
    stacks.in_use += count;
    size_t growth = excess(stacks.in_use - stacks.fewest, stacks.rise);
    stacks.rise += growth;
    drop_lock(&stacks.lock);
    tnr_count_foreign(bytes_of(count - growth));
    tnr_add_foreign_bytes(&self->public, bytes_of(growth));
}

/* These four need the lock. */
static void count_returned(size_t count)
{
    stacks.in_use -= count;
    stacks.fewest = min_size(stacks.fewest, stacks.in_use);
    tnr_count_foreign(-bytes_of(count));
}

static void add_cold(stack_chunk *chunk, uint64_t slots)
{
    stack_pool *pool = &stacks.pools[chunk->stack_class];
    if (!chunk->cold) {
        chunk->next_with_cold = pool->with_cold;
        pool->with_cold = chunk;
    }
    chunk->cold |= slots;
}

static tnr_status add_chunk(uint8_t stack_class)
{
    stack_chunk *chunk = tnr_memory_map_sparse(chunk_size(stack_class));
    if (!chunk)
        return tnr_fail(TNR_NO_MEMORY, "no address space for a fiber's stack of %zu bytes",
                        SMALLEST_STACK << stack_class);
    unpoisoned(chunk, sizeof *chunk);
    chunk->first_number = (uint32_t)(tnr_fiber_chunk_count() * CHUNK_SLOTS);
    chunk->stack_class = stack_class;
    lock_control(NULL);
    bool added = tnr_timers_reserve(tnr_tasks.count) && tnr_add_fiber_chunk(&chunk->table);
    unlock_control(NULL);
    if (!added) {
        tnr_memory_unmap(chunk, chunk_size(stack_class));
        return tnr_fail(TNR_NO_MEMORY, "no memory for more fibers, or there are %d already",
                        MAX_FIBERS);
    }
    add_cold(chunk, all_slots(chunk));
    return TNR_OK;
}

static fiber *pop_warm(stack_pool *pool)
{
    fiber *f = pool->warm;
    if (f) {
        pool->warm = f->next;
        pool->least_warm = min_size(pool->least_warm, --pool->warm_count);
    }
    return f;
}

/* An eighth of the mappings are left for the heap and the rest of the program. */
static tnr_status guard(char *start)
{
    if (tnr_memory_mark_guard(start, guard_size()))
        return TNR_OK;
    if (!stacks.most_mappings)
        stacks.most_mappings = (size_t)tnr_read_number("/proc/sys/vm/max_map_count", 0);
    if (2 * stacks.protected_guards >= stacks.most_mappings / 8 * 7 ||
        !tnr_memory_guard(start, guard_size()))
        return tnr_fail(TNR_NO_MEMORY,
                        "cannot guard the stacks of more than %zu fibers: raise vm.max_map_count, "
                        "or use Linux 6.13 or later",
                        (size_t)stacks.protected_guards);
    stacks.protected_guards++;
    return TNR_OK;
}

static fiber *make_record(stack_chunk *chunk, size_t index)
{
    memory_range slot = slot_at(chunk, index);
    slot.low += guard_size();
    fiber *f = (fiber *)(slot.high - index % COLOURS * COLOUR_STEP) - 1;
    unpoisoned(slot.low, (size_t)(slot.high - slot.low));
    tnr_task_begin(&f->task);
    f->task.id = chunk->last_ids[index];
    f->stack_class = chunk->stack_class;
    f->fate = CLAIMED_BY_OWNER | STACK_IS_LEFT;
    thread *t = record_of(f);
    t->is_fiber = true;
    t->slot = chunk->first_number + (uint32_t)index;
    t->stack = (memory_range){slot.low, (char *)f};
    chunk->table.records[index] = t;
    tnr_set_fiber_present(t, true);
    return f;
}

static fiber *take_cold(uint8_t stack_class)
{
    stack_pool *pool = &stacks.pools[stack_class];
    take_lock(&stacks.lock);
    stack_chunk *chunk =
        pool->with_cold || add_chunk(stack_class) == TNR_OK ? pool->with_cold : NULL;
    size_t index = chunk ? (size_t)__builtin_ctzll(chunk->cold) : 0;
    if (chunk && !(chunk->cold &= chunk->cold - 1))
        pool->with_cold = chunk->next_with_cold;
    drop_lock(&stacks.lock);
    if (!chunk)
        return NULL;
    if (!chunk->is_guarded[index] && guard(slot_at(chunk, index).low) != TNR_OK) {
        take_lock(&stacks.lock);
        add_cold(chunk, UINT64_C(1) << index);
        drop_lock(&stacks.lock);
        return NULL;
    }
    chunk->is_guarded[index] = true;
    return make_record(chunk, index);
}

static void keep(worker *w, fiber *f)
{
    f->next = w->free_fibers;
    w->free_fibers = f;
    w->free_count++;
}

static fiber *take_kept(worker *w)
{
    fiber *f = w->free_fibers;
    w->free_fibers = f->next;
    w->free_count--;
    return f;
}

static fiber *take_warm(worker *w, uint8_t stack_class)
{
    stack_pool *pool = &stacks.pools[stack_class];
    take_lock(&stacks.lock);
    fiber *f = pop_warm(pool);
    while (w && w->free_count < BATCH && pool->warm)
        keep(w, pop_warm(pool));
    drop_lock(&stacks.lock);
    return f;
}

static NEVER_INLINE fiber *take_slowly(thread *self, worker *w, uint8_t stack_class)
{
    fiber *f = take_warm(w, stack_class);
    if (f || (f = take_cold(stack_class)))
        count_taken(self, 1 + (w ? w->free_count : 0));
    return f;
}

fiber *tnr_take_fiber(thread *self, size_t stack_size)
{
    uint8_t stack_class = stack_size ? 0 : DEFAULT_CLASS;
    if (stack_size > LARGEST_STACK) {
        tnr_fail(TNR_INVALID, "a fiber's stack cannot have %zu bytes: the limit is %zu", stack_size,
                 LARGEST_STACK);
        return NULL;
    }
    while (SMALLEST_STACK << stack_class < stack_size)
        stack_class++;
    tnr_atomic_begin(&self->public);
    worker *w = stack_class == DEFAULT_CLASS ? self->carrier->worker : NULL;
    fiber *f = w && w->free_fibers ? take_kept(w) : take_slowly(self, w, stack_class);
    if (f)
        touch(record_of(f));
    else
        tnr_atomic_end(&self->public);
    return f;
}

static void push_warm(fiber *f)
{
    stack_pool *pool = &stacks.pools[f->stack_class];
    f->next = pool->warm;
    pool->warm = f;
    pool->warm_count++;
}

static void return_kept(worker *w, size_t count)
{
    take_lock(&stacks.lock);
    for (size_t i = 0; i < count; i++)
        push_warm(take_kept(w));
    count_returned(count);
    drop_lock(&stacks.lock);
}

void tnr_free_fiber(worker *w, fiber *f)
{
    if (w && f->stack_class == DEFAULT_CLASS) {
        if (w->free_count == 2 * BATCH)
            return_kept(w, BATCH);
        keep(w, f);
        return;
    }
    take_lock(&stacks.lock);
    push_warm(f);
    count_returned(1);
    drop_lock(&stacks.lock);
}

void tnr_return_free_fibers(worker *w)
{
    return_kept(w, w->free_count);
}

void tnr_review_stacks(thread *self)
{
    tnr_atomic_begin(&self->public);
    take_lock(&stacks.lock);
    for (stack_pool *pool = stacks.pools; pool < stacks.pools + CLASSES; pool++) {
        pool->surplus = pool->least_warm;
        pool->least_warm = pool->warm_count;
    }
    drop_lock(&stacks.lock);
    tnr_atomic_end(&self->public);
}

static bool end_record(void *unused, thread *t)
{
    (void)unused;
    tnr_task_end(task_of(t));
    return true;
}

/* Guards keep their page tables, which are a sixth of a fiber's memory. Needs the lock. */
static void drop_guards(stack_chunk *chunk)
{
    if (!tnr_memory_renew_sparse((char *)chunk + header_size(),
                                 chunk_size(chunk->stack_class) - header_size()))
        return;
    for (size_t i = 0; i < CHUNK_SLOTS; i++) {
        if (chunk->is_guarded[i] && stacks.protected_guards)
            stacks.protected_guards--;
        chunk->is_guarded[i] = false;
    }
}

static void release(fiber *f)
{
    thread *t = record_of(f);
    stack_chunk *chunk = (stack_chunk *)tnr_fiber_chunk(t->slot / CHUNK_SLOTS);
    size_t index = t->slot % CHUNK_SLOTS;
    /* Those who look through the table hold the control lock, or the chunk's. */
    lock_control(NULL);
    tnr_timers_forget(&f->task);
    tnr_set_fiber_present(t, false);
    unlock_control(NULL);
    chunk->last_ids[index] = f->task.id;
    end_record(NULL, t);
    tnr_memory_release(t->stack.low, (size_t)(slot_at(chunk, index).high - t->stack.low));
    take_lock(&stacks.lock);
    add_cold(chunk, UINT64_C(1) << index);
    if (chunk->cold == all_slots(chunk))
        drop_guards(chunk);
    drop_lock(&stacks.lock);
}

static fiber *take_surplus(void)
{
    fiber *f = NULL;
    take_lock(&stacks.lock);
    for (stack_pool *pool = stacks.pools; !f && pool < stacks.pools + CLASSES; pool++) {
        f = pool->surplus ? pop_warm(pool) : NULL;
        pool->surplus = f ? pool->surplus - 1 : 0;
    }
    drop_lock(&stacks.lock);
    return f;
}

bool tnr_release_some_stacks(thread *self)
{
    bool more = true;
    for (size_t i = 0; more && i < RELEASED_AT_A_TIME; i++) {
        tnr_atomic_begin(&self->public);
        fiber *f = take_surplus();
        if ((more = f != NULL))
            release(f);
        tnr_atomic_end(&self->public);
    }
    return more;
}

/* The others may be half changed, and may own locks, so they are never used again. */
void tnr_forget_stacks(fiber *survivor)
{
    stacks.lock = (futex_lock){0};
    memset(stacks.pools, 0, sizeof stacks.pools);
    count_returned(excess(stacks.in_use, survivor != NULL));
    tnr_forget_fibers();
    for (size_t i = 0; i < tnr_fiber_chunk_count(); i++)
        ((stack_chunk *)tnr_fiber_chunk(i))->cold = 0;
    if (survivor) {
        tnr_set_fiber_present(record_of(survivor), true);
        touch(record_of(survivor));
    }
}

void tnr_stacks_close(void)
{
    tnr_each_fiber(false, end_record, NULL);
    for (size_t i = 0; i < tnr_fiber_chunk_count(); i++) {
        stack_chunk *chunk = (stack_chunk *)tnr_fiber_chunk(i);
        size_t size = chunk_size(chunk->stack_class);
        tnr_memory_unmap(unpoisoned(chunk, size), size);
    }
    tnr_fibers_close();
    stacks = (__typeof__(stacks)){0};
}
