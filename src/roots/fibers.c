#include "roots/fibers.h"

#include "platform/memory.h"
#include "thread/world.h"

#define TABLE_SIZE (MAX_FIBERS / CHUNK_SLOTS * sizeof(fiber_chunk *))

static fiber_chunk **chunks;
static _Atomic size_t chunk_count;
static _Atomic(fiber_chunk *) recent_chunks;

bool tnr_add_fiber_chunk(fiber_chunk *chunk)
{
    if (!chunks)
        chunks = tnr_memory_map(TABLE_SIZE);
    if (!chunks || chunk_count == MAX_FIBERS / CHUNK_SLOTS)
        return false;
    chunks[chunk_count] = chunk;
    chunk_count++;
    return true;
}

size_t tnr_fiber_chunk_count(void)
{
    return chunk_count;
}

fiber_chunk *tnr_fiber_chunk(size_t index)
{
    return chunks[index];
}

static uint64_t bit_of(size_t number)
{
    return UINT64_C(1) << number % CHUNK_SLOTS;
}

thread *tnr_fiber_record(size_t number)
{
    const fiber_chunk *chunk =
        number / CHUNK_SLOTS < chunk_count ? chunks[number / CHUNK_SLOTS] : NULL;
    return chunk && chunk->present & bit_of(number) ? chunk->records[number % CHUNK_SLOTS] : NULL;
}

void tnr_set_fiber_present(thread *t, bool present)
{
    fiber_chunk *chunk = chunks[t->slot / CHUNK_SLOTS];
    take_lock(&chunk->lock);
    t->is_aged = true;
    chunk->recent &= ~bit_of(t->slot);
    chunk->present = present ? chunk->present | bit_of(t->slot) : chunk->present & ~bit_of(t->slot);
    drop_lock(&chunk->lock);
}

void tnr_make_recent(thread *t)
{
    fiber_chunk *chunk = chunks[t->slot / CHUNK_SLOTS];
    take_lock(&chunk->lock);
    if (!chunk->is_listed) {
        chunk->is_listed = true;
        chunk->next_recent = atomic_exchange(&recent_chunks, chunk);
    }
    chunk->recent |= bit_of(t->slot);
    atomic_store_explicit(&t->is_aged, false, memory_order_release); /* pairs with touch */
    drop_lock(&chunk->lock);
}

static bool each_in(const fiber_chunk *chunk, uint64_t slots, fiber_function *function, void *data)
{
    for (; slots; slots &= slots - 1)
        if (!function(data, chunk->records[__builtin_ctzll(slots)]))
            return false;
    return true;
}

bool tnr_each_fiber(bool only_recent, fiber_function *function, void *data)
{
    for (size_t i = 0; !only_recent && i < chunk_count; i++)
        if (!each_in(chunks[i], chunks[i]->present, function, data))
            return false;
    for (fiber_chunk *chunk = only_recent ? recent_chunks : NULL; chunk; chunk = chunk->next_recent)
        if (!each_in(chunk, chunk->recent, function, data))
            return false;
    return true;
}

void tnr_share_stack(tnr_thread *self)
{
    if (check_caller(self, "share a stack") == TNR_OK)
        thread_of(self)->shares_stack = true;
}

static bool age(void *unused, thread *t)
{
    (void)unused;
    atomic_store_explicit(&t->is_aged, true, memory_order_relaxed); /* the stop orders it */
    if (t->shares_stack)
        tnr_make_recent(t);
    return true;
}

void tnr_age_fibers(void)
{
    for (fiber_chunk *chunk = atomic_exchange(&recent_chunks, NULL), *next; chunk; chunk = next) {
        uint64_t recent = chunk->recent;
        next = chunk->next_recent;
        chunk->recent = 0;
        chunk->is_listed = false;
        each_in(chunk, recent, age, NULL);
    }
    for (thread *t = chunk_count ? tnr_world_threads() : NULL; t; t = t->next)
        touch(t->running);
}

void tnr_forget_fibers(void)
{
    recent_chunks = NULL;
    for (size_t i = 0; i < chunk_count; i++) {
        chunks[i]->lock = (futex_lock){0};
        chunks[i]->present = chunks[i]->recent = 0;
        chunks[i]->is_listed = false;
    }
}

void tnr_fibers_close(void)
{
    tnr_memory_unmap(chunks, TABLE_SIZE);
    chunks = NULL;
    chunk_count = 0;
    recent_chunks = NULL;
}
