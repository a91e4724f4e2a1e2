/* Allocating and freeing.
 *
 * A cell is cleared as it is handed out, and the memory ahead of it is prefetched. Clearing a whole
 * run at once would wait for all of it, since a heap that does not move is seldom in cache.
 *
 * A small object that a thread frees is cleared and goes on a list of its own, which it allocates
 * from first. A collection empties the lists, so to the collector such a cell is just garbage. The
 * links are inverted, or a stale pointer to one cell would keep them all.
 */
#include "allocate.h"

#include <errno.h>
#include <string.h>

#include "collect/collector.h"
#include "collect/sweep.h"
#include "finalizers.h"
#include "lock.h"
#include "messages.h"

enum {
    LIST_BYTES = 4096, /* that GC_malloc_many aims at */
    PREFETCH_DISTANCE = 512
};

static inline word *next_freed(const word *cell)
{
    return (word *)~*cell;
}

static inline bool is_pointer_free(int number)
{
    return number == POINTER_FREE || number == POINTER_FREE_UNCOLLECTABLE;
}

static inline void clear_small(void *cell, size_t size)
{
    typedef uint8_t granule __attribute__((vector_size(GC_GRANULE_BYTES), may_alias));
    granule *at = cell, *end = at + size / sizeof *at;
    do {
        *at = (granule){0};
        __asm__(""); /* or the loop becomes a call */
    } while (++at < end);
}

static inline void *clear(void *cell, size_t size)
{
    if (size > TNR_EXACT_SIZE)
        return memset(cell, 0, size);
    clear_small(cell, size);
    return cell;
}

static inline tnr_run *run_for(const tnr_thread *self, int number, size_t size_class)
{
    return &self->runs[(FIRST_KIND + (size_t)number) * TNR_RUNS_PER_KIND + size_class];
}

typedef struct {
    size_t size; /* padded */
    int number;
    void **list; /* if not null, more cells are linked on, and the first is stored here */
} request;

/* Links on what else the span has, without collecting: that would not follow the links of
 * pointer-free cells. */
static void link_more(tnr_thread *self, int number, size_t size, word *last)
{
    tnr_run *run = run_for(self, number, tnr_size_class(size));
    for (size_t bytes = size; bytes < LIST_BYTES && !tnr_stress_interval; bytes += size) {
        if (run->cursor >= run->end && !tnr_run_advance(run, FILL_UNZEROED))
            return;
        __builtin_prefetch(run->cursor + LIST_BYTES, 1);
        *last = (uintptr_t)clear(bump(run), run->cell_size);
        last = (word *)*last;
    }
}

static void *claim(void *argument)
{
    const request *r = argument;
    tnr_thread *self = layer_client->self;
    bool large = r->size > TNR_LARGE_SIZE;
    size_t size = large ? r->size : tnr_class_size(tnr_size_class(r->size));
    word *cell = tnr_claim(self, FIRST_KIND + (tnr_kind)r->number, size, TNR_CLAIM_UNFILLED);
    if (!cell)
        return NULL;
    if (!large) /* or it has been cleared if it is scanned */
        clear(cell, is_pointer_free(r->number) ? GC_GRANULE_BYTES : size);
    if (r->list && size < LIST_BYTES)
        link_more(self, r->number, size, cell);
    if (r->list)
        *r->list = cell; /* before a collection can come, which finds the rest only from there */
    tnr_sequence_end(self);
    return cell;
}

static void *claim_after_chores(request r)
{
    client *c = layer_enter();
    if (!layer_kind_exists(r.number))
        layer_abort("an allocation names a kind that GC_new_kind has not returned");
    int clients_errno = errno;
    layer_attend_to_finalizers(c);
    void *cell = is_parked(thread_of(c->self)) ? GC_call_with_gc_active(claim, &r) : claim(&r);
    /* What was dead may be freed once its finalizers have run. */
    if (!cell && layer_attend_to_finalizers(c))
        cell = GC_call_with_gc_active(claim, &r);
    errno = cell ? clients_errno : ENOMEM;
    return cell;
}

static NEVER_INLINE void *allocate_slowly(size_t size, int number)
{
    void *cell = size <= PTRDIFF_MAX
                     ? claim_after_chores((request){padded(size, number), number, NULL})
                     : NULL;
    if (cell)
        return cell;
    layer_warn("GC Warning: Out of Memory! Heap size: %lu MiB. Returning NULL!\n",
               GC_get_heap_size() / MB);
    return GC_oom_fn(size);
}

/* Called in a sequence, for a larger cell, or when a run has come to an old one. */
static NEVER_INLINE void *advance(tnr_thread *self, size_t size, int number)
{
    tnr_run *run = run_for(self, number, tnr_size_class(padded(size, number)));
    bool ready =
        run->cursor < run->end || (!tnr_stress_interval && tnr_run_advance(run, FILL_UNZEROED));
    char *cell = ready ? bump(run) : NULL;
    if (cell) {
        for (size_t at = 0; at < min_size(run->cell_size, PREFETCH_DISTANCE); at += CACHE_LINE)
            __builtin_prefetch(cell + max_size(run->cell_size, PREFETCH_DISTANCE) + at, 1);
        if (!is_pointer_free(number))
            clear(cell, run->cell_size);
    }
    tnr_sequence_end(self);
    return cell ? cell : allocate_slowly(size, number);
}

static NEVER_INLINE void *deliver_and_return(tnr_thread *self, void *cell)
{
    tnr_atomic_deliver(self);
    return cell;
}

/* It makes only tail calls, so that it needs no frame. */
ALWAYS_INLINE void *allocate(size_t size, int number)
{
    client *c = layer_client;
    tnr_thread *self = (tnr_thread *)tnr_current_thread;
    /* A thread in a blocking call has no kinds. */
    if (TNR_UNLIKELY(!c || (unsigned)number >= MAX_KINDS ||
                     FIRST_KIND + (tnr_kind)number >= self->kind_count))
        return allocate_slowly(size, number);
    size_t size_class;
    if (TNR_LIKELY(size < TNR_EXACT_SIZE)) /* zero, which has no cells, for nothing at all */
        size_class = round_up(size + past_end(number), GC_GRANULE_BYTES) / 8;
    else if (size < TNR_LARGE_SIZE)
        size_class = tnr_size_class(padded(size, number));
    else
        return allocate_slowly(size, number);
    tnr_sequence_begin(self);
    word *cell = (unsigned)number < PLAIN_KINDS ? c->freed[number][size_class] : NULL;
    if (cell) {
        c->freed[number][size_class] = next_freed(cell);
        *cell = 0;
    } else {
        tnr_run *run = run_for(self, number, size_class);
        if (TNR_UNLIKELY(size_class > TNR_EXACT_SIZE / 8 || run->cursor >= run->end))
            return advance(self, size, number);
        cell = (word *)bump(run);
        __builtin_prefetch((char *)cell + PREFETCH_DISTANCE, 1);
        if (!is_pointer_free(number))
            clear_small(cell, size_class * 8);
    }
    TNR_SIGNAL_FENCE();
    self->in_sequence = 0;
    return TNR_UNLIKELY(tnr_is_interrupted(self)) ? deliver_and_return(self, cell) : cell;
}

#define ALLOCATOR(name, number)        \
    void *name(size_t size)            \
    {                                  \
        return allocate(size, number); \
    }
#define ALSO_NAMED(name, function) __typeof__(function) name __attribute__((alias(#function)))

ALLOCATOR(GC_malloc, NORMAL)
ALLOCATOR(GC_malloc_atomic, POINTER_FREE)
ALLOCATOR(GC_malloc_uncollectable, UNCOLLECTABLE)
ALLOCATOR(GC_malloc_atomic_uncollectable, POINTER_FREE_UNCOLLECTABLE)

void *GC_generic_malloc(size_t size, int number)
{
    return allocate(size, number);
}

/* The promise that the first three make is of no use: there is no black list to steer around. */
ALSO_NAMED(GC_malloc_ignore_off_page, GC_malloc);
ALSO_NAMED(GC_malloc_atomic_ignore_off_page, GC_malloc_atomic);
ALSO_NAMED(GC_generic_malloc_ignore_off_page, GC_generic_malloc);
ALSO_NAMED(GC_malloc_stubborn, GC_malloc);
ALSO_NAMED(GC_malloc_kind, GC_generic_malloc);
ALSO_NAMED(GC_malloc_kind_global, GC_generic_malloc);
ALSO_NAMED(GC_generic_malloc_uncollectable, GC_generic_malloc);
ALSO_NAMED(GC_generic_or_special_malloc, GC_generic_malloc);

void GC_generic_malloc_many(size_t size, int number, void **result)
{
    /* The caller has added any byte past the end. */
    request r = {round_up(max_size(size, 1), GC_GRANULE_BYTES), number, result};
    *result = NULL;
    if (size <= PTRDIFF_MAX)
        claim_after_chores(r);
}

void *GC_malloc_many(size_t size)
{
    void *list;
    GC_generic_malloc_many(padded(min_size(size, PTRDIFF_MAX), NORMAL), NORMAL, &list);
    return list;
}

/* A span starts at a block, so its cells are aligned as far as their size is. */
void *GC_memalign(size_t alignment, size_t size)
{
    if (alignment <= GC_GRANULE_BYTES || size > PTRDIFF_MAX)
        return GC_malloc(size);
    if (alignment > BLOCK_SIZE || alignment & (alignment - 1))
        return GC_oom_fn(size);
    return GC_malloc(round_up(padded(size, NORMAL), alignment) - 1);
}

int GC_posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *object = GC_memalign(alignment, size);
    if (object)
        *result = object;
    return object ? 0 : ENOMEM;
}

void layer_discard(span *s, size_t index)
{
    if (s->plan && s->cell_size <= TNR_LARGE_SIZE)
        memset(cell_start(s, index), 0, s->cell_size);
    tnr_discard(s, index);
}

static NEVER_INLINE void free_slowly(void *object)
{
    WITH_LOCK;
    cell_place cell = cell_at((uintptr_t)object);
    if (!cell.span)
        return;
    GC_incr_bytes_freed(cell.span->cell_size);
    layer_discard(cell.span, cell.index);
}

ALWAYS_INLINE void add_to_list(client *c, const span *s, word *cell)
{
    tnr_thread *self = (tnr_thread *)tnr_current_thread;
    word **list = &c->freed[kind_in(s)][s->size_class];
    tnr_sequence_begin(self);
    *cell = ~(uintptr_t)*list;
    *list = cell;
    c->freed_bytes += s->cell_size;
    tnr_sequence_end(self);
}

static NEVER_INLINE void clear_and_add(client *c, const span *s, word *cell)
{
    add_to_list(c, s, memset(cell, 0, s->cell_size));
}

void GC_free(void *object)
{
    if (block_number((uintptr_t)object) >= block_count())
        return;
    const span *s = &tnr_space.blocks[block_number((uintptr_t)object)];
    client *c = layer_client;
    if (TNR_UNLIKELY(!c || !tnr_current_thread->public.kind_count ||
                     (unsigned)kind_in(s) >= PLAIN_KINDS || !s->size_class)) {
        free_slowly(object);
    } else if (s->plan && s->cell_size > TNR_EXACT_SIZE) {
        clear_and_add(c, s, object);
    } else {
        if (s->plan)
            clear_small(object, s->cell_size);
        add_to_list(c, s, object);
    }
}

void layer_give_up_freed(client *c)
{
    for (int number = 0; number < PLAIN_KINDS; number++) {
        /* The others must not be taken for roots, or for leaks. */
        bool just_garbage = !is_uncollectable(number) && !GC_find_leak;
        for (word **list = c->freed[number]; list < c->freed[number] + TNR_RUNS_PER_KIND; list++) {
            for (word *cell = just_garbage ? NULL : *list; cell; cell = next_freed(cell)) {
                cell_place place = cell_at((uintptr_t)cell);
                tnr_discard(place.span, place.index);
            }
            *list = NULL;
        }
    }
    c->freed_bytes = 0;
}

void *GC_realloc(void *object, size_t size)
{
    if (!object)
        return GC_malloc(size);
    const span *s = span_at((uintptr_t)object);
    if (!s)
        layer_abort("GC_realloc was given an address that is not in the heap");
    if (!size) {
        GC_free(object);
        return NULL;
    }
    int number = kind_in(s);
    size_t room = s->cell_size;
    if (size <= room && padded(size, number) <= room && padded(size, number) >= room / 2) {
        if (s->plan)
            memset((char *)object + size, 0, room - size);
        return object;
    }
    /* A large object has whole blocks anyway, and may grow again. */
    bool large = size > TNR_LARGE_SIZE && size <= PTRDIFF_MAX;
    void *moved = GC_generic_malloc(large ? round_up(size + 1, BLOCK_SIZE) - 1 : size, number);
    if (moved) {
        memcpy(moved, object, min_size(size, room));
        GC_free(object);
    }
    return moved;
}

char *GC_strndup(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    char *copy = GC_malloc_atomic(length + 1);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

char *GC_strdup(const char *text)
{
    return text ? GC_strndup(text, PTRDIFF_MAX) : NULL;
}
