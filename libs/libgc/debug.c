/* The debug allocators. Each object has a header that says where it was allocated, and a guard
 * behind it. */
#include "debug.h"

#include <string.h>

#include "collection.h"
#include "messages.h"
#include "threads.h"

#define HEADER_GUARD ((uintptr_t)UINT64_C(0x7e9a5eed0fb17e5))
#define FREED_GUARD (HEADER_GUARD + 1)

typedef struct {
    const char *file;
    uintptr_t line, size;
    uintptr_t guard; /* mixed with the header's address, and inverted so that it is no pointer */
} header;

typedef struct {
    GC_finalization_proc function;
    void *data;
} closure;

static const char end_guard[WORD_SIZE] = "\xfd\xed\xfd\xed";

const size_t GC_debug_header_size = sizeof(header);

static atomic_bool in_use;
static GC_describe_type_fn describers[MAX_KINDS];

size_t GC_get_debug_header_size(void)
{
    return sizeof(header);
}

void GC_register_describe_type_fn(int number, GC_describe_type_fn describer)
{
    if (layer_kind_exists(number))
        describers[number] = describer;
}

void GC_debug_register_displacement(size_t offset)
{
    GC_register_displacement(offset);
    GC_register_displacement(sizeof(header) + offset);
}

static uintptr_t guard_of(const header *h, uintptr_t guard)
{
    return ~((uintptr_t)h ^ guard);
}

static bool size_fits(const header *h)
{
    return h->size <= excess(GC_size(h), sizeof *h + sizeof end_guard);
}

static bool end_is_whole(const header *h)
{
    return size_fits(h) && !memcmp((char *)(h + 1) + h->size, end_guard, sizeof end_guard);
}

/* One whole guard is enough to know it by. */
static bool has_header(const header *h)
{
    return GC_size(h) > sizeof *h && (h->guard == guard_of(h, HEADER_GUARD) || end_is_whole(h));
}

static void report(const char *finding, void *base)
{
    const header *h = base;
    int number = GC_get_kind_and_size(base, NULL);
    char type[GC_TYPE_DESCR_LEN + 1] = "";
    if (describers[number])
        describers[number](base, type);
    const char *name = *type ? type : span_at((uintptr_t)base)->kind->name;
    if (has_header(h) && h->guard == guard_of(h, HEADER_GUARD))
        GC_err_printf("%s: %p (%s:%d, %zu bytes, %s)\n", finding, (void *)(h + 1), h->file,
                      (int)h->line, (size_t)h->size, name);
    else
        GC_err_printf("%s: %p (%zu bytes, %s)\n", finding, base, GC_size(base), name);
}

static void check(header *h)
{
    if (h->guard != guard_of(h, HEADER_GUARD) || !end_is_whole(h))
        report("Found a smashed object", h);
}

static bool is_collectable(int number)
{
    return !is_uncollectable(number);
}

static void report_leak(tracer *t, char *object)
{
    (void)t;
    report("Found a leaked object", object);
}

void layer_check_heap(tracer *first, bool minor)
{
    if (in_use && !minor)
        FOR_EACH_SPAN (s)
            for (size_t index = 0; index < s->cell_count; index++)
                if (s->marks[index] & MARKED && has_header((header *)cell_start(s, index)))
                    check((header *)cell_start(s, index));
    if (GC_find_leak)
        layer_each_unreached(first, is_collectable, report_leak);
}

void *GC_debug_generic_or_special_malloc(size_t size, int number, const char *file, int line)
{
    if (!in_use && !atomic_exchange(&in_use, true))
        GC_debug_register_displacement(0);
    header *h =
        GC_generic_malloc(min_size(size, PTRDIFF_MAX) + sizeof *h + sizeof end_guard, number);
    if (!h)
        return NULL;
    /* A collection must not find one guard without the other. */
    tnr_thread *self = layer_client->self;
    tnr_atomic_begin(self);
    *h = (header){file, (uintptr_t)line, size, guard_of(h, HEADER_GUARD)};
    memcpy((char *)(h + 1) + size, end_guard, sizeof end_guard);
    tnr_atomic_end(self);
    return h + 1;
}

#define ALLOCATOR(name, number)                                              \
    void *GC_debug_##name(size_t size, const char *file, int line)           \
    {                                                                        \
        return GC_debug_generic_or_special_malloc(size, number, file, line); \
    }

ALLOCATOR(malloc, NORMAL)
ALLOCATOR(malloc_stubborn, NORMAL)
ALLOCATOR(malloc_ignore_off_page, NORMAL)
ALLOCATOR(malloc_atomic, POINTER_FREE)
ALLOCATOR(malloc_atomic_ignore_off_page, POINTER_FREE)
ALLOCATOR(malloc_uncollectable, UNCOLLECTABLE)
ALLOCATOR(malloc_atomic_uncollectable, POINTER_FREE_UNCOLLECTABLE)

void *GC_debug_gcj_malloc(size_t size, void *type, const char *file, int line)
{
    void **object = GC_debug_generic_or_special_malloc(size, GC_gcj_debug_kind, file, line);
    if (object)
        *object = type;
    return object;
}

char *GC_debug_strndup(const char *text, size_t most, const char *file, int line)
{
    size_t length = strnlen(text, most);
    char *copy = GC_debug_malloc_atomic(length + 1, file, line);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

char *GC_debug_strdup(const char *text, const char *file, int line)
{
    return text ? GC_debug_strndup(text, PTRDIFF_MAX, file, line) : NULL;
}

/* Null for an object that another allocator made. */
static header *header_of(void *object)
{
    header *h = GC_base(object);
    if (!h)
        layer_abort("a debug function was given an address that is not in the heap");
    return object == h + 1 ? h : NULL;
}

/* The cell is not used again before a collection, so that a second free is noticed. */
void GC_debug_free(void *object)
{
    header *h = object ? header_of(object) : NULL;
    if (!h) {
        GC_free(object);
        return;
    }
    if (h->guard == guard_of(h, FREED_GUARD)) {
        report("Found an object that is freed twice", h);
        return;
    }
    check(h);
    tnr_thread *self = layer_enter()->self;
    tnr_atomic_begin(self);
    memset(h, 0, GC_size(h));
    h->guard = guard_of(h, FREED_GUARD);
    tnr_atomic_end(self);
    if (GC_find_leak || is_uncollectable(GC_get_kind_and_size(h, NULL)))
        GC_free(h);
}

void *GC_debug_realloc(void *object, size_t size, const char *file, int line)
{
    if (!object)
        return GC_debug_malloc(size, file, line);
    const header *h = header_of(object);
    if (!h)
        return GC_realloc(object, size);
    void *moved = NULL;
    if (size && (moved = GC_debug_generic_or_special_malloc(size, GC_get_kind_and_size(h, NULL),
                                                            file, line)))
        memcpy(moved, object, min_size(size, size_fits(h) ? h->size : 0));
    if (moved || !size)
        GC_debug_free(object);
    return moved;
}

void *GC_debug_malloc_replacement(size_t size)
{
    return GC_debug_malloc(size, "unknown", 0);
}

void *GC_debug_realloc_replacement(void *object, size_t size)
{
    return GC_debug_realloc(object, size, "unknown", 0);
}

static void finalize_past_header(void *base, void *data)
{
    ((closure *)data)->function((header *)base + 1, ((closure *)data)->data);
}

static void set_finalizer(__typeof__(GC_register_finalizer) *set, void *object, closure wanted,
                          GC_finalization_proc *old_function, void **old_data)
{
    closure old = {0}, *kept = wanted.function ? GC_malloc(sizeof *kept) : NULL;
    if (wanted.function && !kept)
        return;
    if (kept)
        *kept = wanted;
    if (GC_base(object) && header_of(object))
        set(GC_base(object), kept ? finalize_past_header : NULL, kept, &old.function, &old.data);
    else
        set(object, wanted.function, wanted.data, &old.function, &old.data);
    if (old.function == finalize_past_header)
        old = *(closure *)old.data;
    if (old_function)
        *old_function = old.function;
    if (old_data)
        *old_data = old.data;
}

#define REGISTRAR(name)                                                                      \
    void GC_debug_##name(void *object, GC_finalization_proc function, void *data,            \
                         GC_finalization_proc *old_function, void **old_data)                \
    {                                                                                        \
        set_finalizer(GC_##name, object, (closure){function, data}, old_function, old_data); \
    }

REGISTRAR(register_finalizer)
REGISTRAR(register_finalizer_ignore_self)
REGISTRAR(register_finalizer_no_order)
REGISTRAR(register_finalizer_unreachable)

void GC_debug_change_stubborn(const void *object)
{
    (void)object;
}

void GC_debug_end_stubborn_change(const void *object)
{
    header_of((void *)object);
}

void GC_debug_ptr_store_and_dirty(void *slot, const void *pointer)
{
    GC_ptr_store_and_dirty(GC_is_visible(slot), GC_is_valid_displacement((void *)pointer));
}
