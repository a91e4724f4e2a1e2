/* Objects with a descriptor of their own: at the end of the cell, or in their type. */
#include <stdlib.h>
#include <string.h>

#include "lock.h"
#include "messages.h"
#include "threads.h"

enum {
    BITMAP_WORDS = WORD_BITS - GC_DS_TAG_BITS
};

/* The end of an array's cell. That of a single object has only the descriptor. */
typedef struct {
    size_t count, element_size;
    GC_word descriptor;
} array_trailer;

int GC_gcj_kind, GC_gcj_debug_kind;

/* By whether it is an array, and whether its descriptor may call the client. */
static int typed_kinds[2][2];
static atomic_bool prepared;

/* Each bitmap that is too long for a descriptor, with its length. */
static work_pile long_bitmaps;
static unsigned long_bitmap_procedure;

static struct GC_ms_entry *mark_by_bitmap(GC_word *object, struct GC_ms_entry *top,
                                          struct GC_ms_entry *limit, GC_word number)
{
    work_entry bitmap = long_bitmaps.entries[number];
    for (size_t i = 0; i < bitmap.plan; i++)
        if (GC_get_bit((GC_word *)bitmap.address, i))
            top = GC_mark_and_push((void *)object[i], top, limit, NULL);
    return top;
}

static void trace_single(tnr_visitor *visitor, void *cell, size_t size, void *unused)
{
    (void)unused;
    size -= WORD_SIZE;
    layer_visit_described(visitor, cell, size, *(word *)((char *)cell + size));
}

static void trace_array(tnr_visitor *visitor, void *cell, size_t size, void *unused)
{
    (void)unused;
    const array_trailer *trailer = (array_trailer *)((char *)cell + size) - 1;
    for (size_t i = 0; trailer->descriptor && i < trailer->count; i++)
        layer_visit_described(visitor, (char *)cell + i * trailer->element_size,
                              trailer->element_size, trailer->descriptor);
}

static void prepare(void)
{
    if (prepared)
        return;
    layer_enter();
    WITH_LOCK;
    for (int calls = 0; !prepared && calls < 2; calls++) {
        typed_kinds[false][calls] = layer_add_kind("typed", trace_single, NULL, !calls);
        typed_kinds[true][calls] = layer_add_kind("typed array", trace_array, NULL, !calls);
    }
    if (!prepared)
        long_bitmap_procedure = GC_new_proc_inner(mark_by_bitmap);
    prepared = true;
}

GC_descr GC_make_descriptor(const GC_word *bitmap, size_t length)
{
    prepare();
    while (length && !GC_get_bit(bitmap, length - 1))
        length--;
    if (length <= BITMAP_WORDS) {
        GC_descr descriptor = length ? GC_DS_BITMAP : GC_DS_LENGTH;
        for (size_t i = 0; i < length; i++)
            descriptor |= GC_get_bit(bitmap, i) << (WORD_BITS - 1 - i);
        return descriptor;
    }
    size_t size = divide_up(length, WORD_BITS) * WORD_SIZE;
    char *copy = malloc(size);
    WITH_LOCK;
    if (copy && tnr_pile_add(&long_bitmaps, &(work_entry){memcpy(copy, bitmap, size), length}, 1))
        return GC_MAKE_PROC(long_bitmap_procedure, long_bitmaps.count - 1);
    free(copy);
    return length * WORD_SIZE;
}

/* Returns the end of the cell in `end`. The trailer is zero until it is written, and the client has
 * stored nothing by then. */
static void *allocate_typed(size_t size, bool is_array, GC_descr descriptor, char **end)
{
    prepare();
    bool calls = (descriptor & GC_DS_TAGS) >= GC_DS_PROC &&
                 descriptor % (GC_MAX_MARK_PROCS << GC_DS_TAG_BITS) !=
                     GC_MAKE_PROC(long_bitmap_procedure, 0U);
    /* The trailer serves as the byte past the end too. */
    size_t trailer = (is_array ? sizeof(array_trailer) : WORD_SIZE) - !!GC_all_interior_pointers;
    char *object =
        GC_generic_malloc(min_size(size, PTRDIFF_MAX) + trailer, typed_kinds[is_array][calls]);
    *end = object ? object + GC_size(object) : NULL;
    return object;
}

void *GC_malloc_explicitly_typed(size_t size, GC_descr descriptor)
{
    char *end;
    void *object = allocate_typed(size, false, descriptor, &end);
    if (object)
        ((word *)end)[-1] = descriptor;
    return object;
}

void *GC_malloc_explicitly_typed_ignore_off_page(size_t size, GC_descr descriptor)
{
    return GC_malloc_explicitly_typed(size, descriptor);
}

void *GC_calloc_explicitly_typed(size_t count, size_t element_size, GC_descr descriptor)
{
    size_t size;
    if (__builtin_mul_overflow(count, element_size, &size))
        size = SIZE_MAX;
    char *end;
    void *object = allocate_typed(size, true, descriptor, &end);
    if (object)
        ((array_trailer *)end)[-1] = (array_trailer){count, element_size, descriptor};
    return object;
}

void GC_init_gcj_malloc(int number, void *procedure)
{
    layer_enter();
    WITH_LOCK;
    if (GC_gcj_kind)
        return;
    layer_set_procedure(number, (GC_mark_proc)(uintptr_t)procedure);
    /* The descriptor is the second word of the type. */
    GC_word in_type = -(WORD_SIZE + GC_INDIR_PER_OBJ_BIAS) | GC_DS_PER_OBJECT;
    GC_gcj_kind = (int)GC_new_kind_inner(GC_new_free_list(), in_type, false, true);
    GC_gcj_debug_kind =
        (int)GC_new_kind_inner(GC_new_free_list(), GC_MAKE_PROC((GC_word)number, 1U), false, true);
}

void *GC_gcj_malloc(size_t size, void *type)
{
    if (!GC_gcj_kind)
        layer_abort("GC_gcj_malloc was called before GC_init_gcj_malloc");
    void **object = GC_generic_malloc(size, GC_gcj_kind);
    if (object)
        *object = type;
    return object;
}

void *GC_gcj_malloc_ignore_off_page(size_t size, void *type)
{
    return GC_gcj_malloc(size, type);
}
