/* Questions about an address, and checks of pointer arithmetic. */
#include "messages.h"
#include "roots.h"
#include "thread/world.h"
#include "threads.h"

void *GC_base(void *address)
{
    cell_place cell = cell_at((uintptr_t)address);
    return cell.span ? cell_start(cell.span, cell.index) : NULL;
}

int GC_is_heap_ptr(const void *address)
{
    return block_number((uintptr_t)address) < block_count();
}

size_t GC_size(const void *object)
{
    const span *s = span_at((uintptr_t)object);
    return s ? s->cell_size : 0;
}

int GC_get_kind_and_size(const void *object, size_t *size)
{
    const span *s = span_at((uintptr_t)object);
    if (!s)
        layer_abort("GC_get_kind_and_size was given an address that is not in the heap");
    if (size)
        *size = s->cell_size;
    return kind_in(s);
}

void GC_enumerate_reachable_objects_inner(GC_reachable_object_proc function, void *data)
{
    FOR_EACH_SPAN (s)
        for (size_t index = 0; index < s->cell_count; index++)
            if (s->marks[index] & OLD)
                function(cell_start(s, index), s->cell_size, data);
}

static void abort_on_different(void *a, void *b)
{
    GC_err_printf("%p and %p are not in the same object\n", a, b);
    layer_abort("GC_same_obj failed");
}

static void abort_on_displacement(void *address)
{
    GC_err_printf("%p is not at a valid displacement in an object\n", address);
    layer_abort("GC_is_valid_displacement failed");
}

static void abort_on_invisible(void *address)
{
    GC_err_printf("%p is not scanned for pointers\n", address);
    layer_abort("GC_is_visible failed");
}

void (*GC_same_obj_print_proc)(void *, void *) = abort_on_different;
void (*GC_is_valid_displacement_print_proc)(void *) = abort_on_displacement;
void (*GC_is_visible_print_proc)(void *) = abort_on_invisible;

void *GC_same_obj(void *a, void *b)
{
    if (GC_base(a) != GC_base(b))
        GC_same_obj_print_proc(a, b);
    return a;
}

void *GC_is_valid_displacement(void *address)
{
    char *base = GC_base(address);
    if (base ? !layer_is_valid_displacement((size_t)((char *)address - base))
             : span_at((uintptr_t)address) != NULL)
        GC_is_valid_displacement_print_proc(address);
    return address;
}

/* As in libgc with threads, any address outside the heap passes: it may be on some stack. */
void *GC_is_visible(void *address)
{
    if ((uintptr_t)address % WORD_SIZE || (GC_is_heap_ptr(address) && !GC_base(address)))
        GC_is_visible_print_proc(address);
    return address;
}

void *GC_pre_incr(void **pointer, ptrdiff_t bytes)
{
    return *pointer = GC_is_valid_displacement(GC_same_obj((char *)*pointer + bytes, *pointer));
}

void *GC_post_incr(void **pointer, ptrdiff_t bytes)
{
    void *before = *pointer;
    GC_pre_incr(pointer, bytes);
    return before;
}

/* Stores are found without the client's help. */
void GC_ptr_store_and_dirty(void *slot, const void *pointer)
{
    *(const void **)slot = pointer;
}

void GC_end_stubborn_change(const void *object)
{
    (void)object;
}

void GC_change_stubborn(const void *object)
{
    (void)object;
}

void GC_noop1(GC_word value)
{
    GC_reachable_here(value);
}

void *GC_clear_stack(void *argument)
{
    tnr_wipe_stack();
    return argument;
}
