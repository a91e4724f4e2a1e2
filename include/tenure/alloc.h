/* Allocation. Each form collects, and returns null with tnr_error set if it fails. When memory has
 * run out it first raises TNR_OUT_OF_MEMORY, so it unwinds if a handler does. */
#ifndef TENURE_ALLOC_H
#define TENURE_ALLOC_H

#include <tenure/kind.h>
#include <tenure/pseudo_atomic.h>

TNR_BEGIN_DECLARATIONS

/* A kind's run 0 has cells of the kind's own size, and each other run those of one size class:
 * classes are 8 bytes apart up to TNR_EXACT_SIZE, and then eight to each doubling. An object above
 * TNR_LARGE_SIZE has blocks to itself. */
enum {
    TNR_EXACT_SIZE = 128,
    TNR_LARGE_SIZE = 256 * 1024,
    TNR_RUNS_PER_KIND = 105
};

/* For a size from 1 to TNR_LARGE_SIZE. */
TNR_INLINE size_t tnr_size_class(size_t size)
{
    size_t last = size - 1;
    if (TNR_LIKELY(last < TNR_EXACT_SIZE))
        return 1 + last / 8;
    size_t doublings = (size_t)(31 - 7 - __builtin_clz((unsigned)last));
    return 9 + 8 * doublings + (last >> (doublings + 4));
}

/* How a cell is claimed. */
typedef enum {
    TNR_CLAIM_OWN_SIZE, /* zeroed; the size is ignored */
    TNR_CLAIM_ZEROED,
    TNR_CLAIM_UNFILLED /* the caller writes all of it; the size is exactly that of a class */
} tnr_claim_mode;

TNR_API void *tnr_claim_slowly(tnr_thread *self, tnr_kind kind, size_t size, tnr_claim_mode mode);

/* The first half of tnr_claim. After null, tnr_claim_slowly must follow. */
TNR_INLINE void *tnr_claim_quickly(tnr_thread *self, tnr_kind kind, size_t size,
                                   tnr_claim_mode mode)
{
    if (TNR_LIKELY(self && (mode == TNR_CLAIM_OWN_SIZE || size - 1 < TNR_LARGE_SIZE))) {
        size_t size_class = mode == TNR_CLAIM_OWN_SIZE ? 0 : tnr_size_class(size);
        tnr_sequence_begin(self);
        if (TNR_LIKELY(kind < self->kind_count)) {
            uint32_t row = kind * (uint32_t)sizeof(tnr_run[TNR_RUNS_PER_KIND]);
            tnr_run *run = (tnr_run *)(void *)((char *)self->runs + row) + size_class;
            char *cell = run->cursor;
            if (TNR_LIKELY(cell < (mode == TNR_CLAIM_UNFILLED ? run->end : run->zeroed_end))) {
                run->cursor = cell + run->cell_size;
                if (!cell)
                    __builtin_unreachable();
                return cell;
            }
        }
    }
    return NULL;
}

/* The step that all allocation shares. Returns a cell inside an open sequence, which the caller
 * ends with tnr_sequence_end, or else null, outside it. */
TNR_INLINE void *tnr_claim(tnr_thread *self, tnr_kind kind, size_t size, tnr_claim_mode mode)
{
    void *cell = tnr_claim_quickly(self, kind, size, mode);
    return TNR_LIKELY(cell) ? cell : tnr_claim_slowly(self, kind, size, mode);
}

/* A zeroed object of the kind's own size. */
TNR_INLINE void *tnr_alloc(tnr_thread *self, tnr_kind kind)
{
    void *object = tnr_claim(self, kind, 0, TNR_CLAIM_OWN_SIZE);
    if (TNR_LIKELY(object))
        tnr_sequence_end(self);
    return object;
}

/* A zeroed object of `size` bytes in all, for a kind with a tail or a header. */
TNR_INLINE void *tnr_alloc_sized(tnr_thread *self, tnr_kind kind, size_t size)
{
    void *object = tnr_claim(self, kind, size, TNR_CLAIM_ZEROED);
    if (TNR_LIKELY(object))
        tnr_sequence_end(self);
    return object;
}

/* The same with a size of head + count * element_size, which fails if that overflows. */
TNR_INLINE void *tnr_alloc_array(tnr_thread *self, tnr_kind kind, size_t head, size_t count,
                                 size_t element_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, element_size, &size) ||
        __builtin_add_overflow(head, size, &size))
        size = SIZE_MAX;
    return tnr_alloc_sized(self, kind, size);
}

/* For a caller that will write all `size` bytes. */
TNR_INLINE tnr_claim_mode tnr_mode_for_filling(size_t size)
{
    return size <= TNR_EXACT_SIZE && size % 8 == 0 ? TNR_CLAIM_UNFILLED : TNR_CLAIM_ZEROED;
}

TNR_INLINE void *tnr_claim_to_fill(tnr_thread *self, tnr_kind kind, size_t size)
{
    return tnr_claim(self, kind, size, tnr_mode_for_filling(size));
}

/* An object that starts as a copy of `size` bytes. No collection sees it half made, so the
 * references in it need no barrier. */
TNR_INLINE void *tnr_alloc_copy(tnr_thread *self, tnr_kind kind, const void *contents, size_t size)
{
    void *object = tnr_claim_to_fill(self, kind, size);
    if (TNR_LIKELY(object)) {
        __builtin_memcpy(object, contents, size);
        tnr_sequence_end(self);
    }
    return object;
}

/* The same for an initialised struct, and the fastest way to allocate:
 * TNR_NEW(self, node_kind, node, .left = a, .right = b). It assigns where tnr_alloc_copy copies,
 * which lets the compiler keep the members in registers. */
#define TNR_NEW(self, kind, type, ...) \
    TNR_NEW_(TNR_UNIQUE_(tnr_new_), self, kind, type, __VA_ARGS__)
#define TNR_NEW_(id, self, kind, type, ...)                                              \
    __extension__({                                                                      \
        type TNR_JOIN_(id, contents) = {__VA_ARGS__};                                    \
        tnr_thread *TNR_JOIN_(id, thread) = (self);                                      \
        type *id = (type *)tnr_claim_to_fill(TNR_JOIN_(id, thread), kind, sizeof(type)); \
        if (TNR_LIKELY(id)) {                                                            \
            *id = TNR_JOIN_(id, contents);                                               \
            tnr_sequence_end(TNR_JOIN_(id, thread));                                     \
        }                                                                                \
        id;                                                                              \
    })

/* A zeroed struct whose flexible array `tail` has `count` elements. */
#define TNR_NEW_ARRAY(self, kind, type, tail, count)                  \
    ((type *)tnr_alloc_array(self, kind, offsetof(type, tail), count, \
                             sizeof(__typeof__(((type *)0)->tail[0]))))

/* Keeps the object that `address` points into alive and in place up to this point. */
TNR_INLINE void tnr_keep_alive(const void *address)
{
    __asm__ volatile("" : : "r"(address) : "memory");
}

/* Returns its argument, but the compiler cannot rewrite accesses through the result in terms of
 * some other address. */
TNR_INLINE void *tnr_opaque(const void *address)
{
    __asm__ volatile("" : "+r"(address));
    return (void *)(uintptr_t)address;
}

/* array[index], reached only through addresses inside the array. */
#define TNR_AT(array, index)                        \
    (*((__typeof__(&(array)[0]))tnr_opaque(array) + \
       (ptrdiff_t)tnr_opaque((void *)(ptrdiff_t)(index))))

TNR_END_DECLARATIONS

#endif
