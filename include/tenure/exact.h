/* Exact frames for plain C: calls that name the references that are live across them.
 *
 * The collector then takes those, and nothing else, as the frame's roots, and may move their
 * objects. So the list must have every reference that is used after the call, up to 32. Each is a
 * local variable or a member of one, with a value: a pointer, or an integer type that holds a
 * tnr_value.
 *
 * With gcc and clang the macros only leave marks, which libtenure-stackmap reads. With other
 * compilers, or if TNR_ROOT_STACK is defined, they push the references on a stack instead.
 */
#ifndef TENURE_EXACT_H
#define TENURE_EXACT_H

#include <tenure/each.h>
#include <tenure/frames.h>

#ifdef __GNUC__
#include <tenure/alloc.h>
#include <tenure/barrier.h>
#else
#define TNR_ROOT_STACK 1
#endif

TNR_BEGIN_DECLARATIONS

/* From libtenure-stackmap: has collections use the marks of every module, now loaded or later,
 * until shutdown. Without it all frames are conservative. Blocks. */
TNR_API tnr_status tnr_use_stack_maps(tnr_thread *self);

/* result = function(arguments...), as a statement: TNR_CALL(sum, add, (self, a, b), a, rest). The
 * result is assigned last, so it may be a place in an object that is listed, if it needs no
 * barrier. */
#define TNR_CALL(result, function, ...) \
    TNR_CALL_(TNR_UNIQUE_(tnr_call_), result, function, __VA_ARGS__)
#define TNR_CALL_(id, result, function, ...)                                    \
    do {                                                                        \
        __typeof__(result) id;                                                  \
        TNR_AROUND_(id, id =, function, TNR_FIRST_(__VA_ARGS__, ), __VA_ARGS__) \
        (result) = id;                                                          \
    } while (0)

/* The same, without a result. */
#define TNR_CALL_VOID(function, ...)                                                     \
    do {                                                                                 \
        TNR_AROUND_(TNR_UNIQUE_(tnr_call_), (void), function, TNR_FIRST_(__VA_ARGS__, ), \
                    __VA_ARGS__)                                                         \
    } while (0)

/* As tnr_alloc_sized: TNR_ALLOC(vector, self, vector_kind, size, rest). */
#define TNR_ALLOC(result, self, kind, ...) \
    TNR_ALLOC_(TNR_UNIQUE_(tnr_cell_), result, self, kind, __VA_ARGS__)

/* As TNR_NEW: TNR_MAKE(pair, self, pair_kind, struct pair, (.car = a, .cdr = b), a, b). The
 * initialisers are evaluated after the allocation, so list what they use. They must not call. */
#define TNR_MAKE(result, self, kind, type, ...) \
    TNR_MAKE_(TNR_UNIQUE_(tnr_cell_), result, self, kind, type, __VA_ARGS__)

/* For a local array or struct of references, after its declaration. It then stays in memory, and
 * needs no listing, but what it refers to does not move. */
#ifdef __GNUC__
#define TNR_EXPOSE(local) __asm__ __volatile__("" : : "r"(&(local)) : "memory")
#else
#define TNR_EXPOSE(local) ((void)&(local))
#endif

/* The rest is for the macros. Each list of references has a first item that is not one. */

#define TNR_FIRST_(first, ...) first
#define TNR_SPREAD_(...) __VA_ARGS__
#define TNR_INITIALISERS_(list) TNR_SPREAD_ list

#ifdef __cplusplus
#define TNR_TYPE_OF_(reference) \
    (std::is_pointer<__typeof__(reference)>::value ? TNR_POINTER : TNR_VALUE)
#else
#define TNR_TYPE_OF_(reference)              \
    _Generic((reference), long               \
             : TNR_VALUE, unsigned long      \
             : TNR_VALUE, long long          \
             : TNR_VALUE, unsigned long long \
             : TNR_VALUE, int                \
             : TNR_VALUE, unsigned           \
             : TNR_VALUE, default            \
             : TNR_POINTER)
#endif
#ifdef __GNUC__
#define TNR_IS_SCALAR_(reference)                                                \
    (__builtin_classify_type(reference) == __builtin_classify_type((void *)0) || \
     __builtin_classify_type(reference) == __builtin_classify_type(0))
#define TNR_CHECK_(reference)                                                  \
    (void)TNR_REQUIRE_(TNR_IS_SCALAR_(reference) &&                            \
                           sizeof(__typeof__(reference)) == sizeof(tnr_value), \
                       "a listed reference must be a pointer, or an integer of one word");
#else
#define TNR_CHECK_(reference) (void)sizeof(char[sizeof(reference) == sizeof(tnr_value) ? 1 : -1]);
#endif

/* The root stack. A reference for which it has no room is kept here instead, and so pinned. */
typedef struct {
    const tnr_value *slot;
    tnr_value kept;
} tnr_pushed_root;

TNR_API size_t tnr_root_count(void);
TNR_API tnr_pushed_root tnr_push_root(tnr_value value, tnr_slot_type type);
TNR_API void tnr_pop_roots(size_t count_left);

#ifndef __GNUC__
/* The other headers have these as inline functions, in a dialect that this compiler lacks. */
void *tnr_alloc_sized(tnr_thread *self, tnr_kind kind, size_t size);
void tnr_store(tnr_thread *self, void *pointer_slot, const void *pointer);
void tnr_store_value(tnr_thread *self, tnr_value *slot, tnr_value value);
void tnr_copy(tnr_thread *self, void *to, const void *from, size_t size);
#endif

TNR_END_DECLARATIONS

#ifdef TNR_ROOT_STACK

#define TNR_PUSH_(unused, index, reference) \
    TNR_CHECK_(reference)                   \
    tnr_pushed_root tnr_root_##index =      \
        tnr_push_root((tnr_value)(reference), TNR_TYPE_OF_(reference));
#define TNR_RELOAD_(unused, index, reference)                                            \
    (reference) = (__typeof__(reference))(tnr_root_##index.slot ? *tnr_root_##index.slot \
                                                                : tnr_root_##index.kept);
#define TNR_AROUND_(id, before, function, arguments, ...) \
    size_t tnr_roots_before = tnr_root_count();           \
    TNR_EACH_(TNR_PUSH_, __VA_ARGS__)                     \
    before(function) arguments;                           \
    TNR_EACH_(TNR_RELOAD_, __VA_ARGS__)                   \
    tnr_pop_roots(tnr_roots_before);

#define TNR_ALLOC_(id, result, self, kind, ...)                                         \
    do {                                                                                \
        void *id;                                                                       \
        TNR_AROUND_(id, id =, tnr_alloc_sized, (self, kind, TNR_FIRST_(__VA_ARGS__, )), \
                    __VA_ARGS__)                                                        \
        (result) = (__typeof__(result))id;                                              \
    } while (0)

#define TNR_MAKE_(id, result, self, kind, type, ...)                                    \
    do {                                                                                \
        void *id;                                                                       \
        TNR_AROUND_(id, id =, tnr_alloc_sized, (self, kind, sizeof(type)), __VA_ARGS__) \
        if (id) {                                                                       \
            type tnr_contents = {TNR_INITIALISERS_(TNR_FIRST_(__VA_ARGS__, ))};         \
            tnr_copy(self, id, &tnr_contents, sizeof(type));                            \
        }                                                                               \
        (result) = (__typeof__(result))id;                                              \
    } while (0)

#else

#include <tenure/markers.h>

/* Only the slow path is a call. `fill` runs inside the sequence. */
#define TNR_CLAIM_(id, result, self, kind, size, mode, fill, ...)                             \
    do {                                                                                      \
        tnr_thread *tnr_claimer = (self);                                                     \
        tnr_kind tnr_claimed_kind = (kind);                                                   \
        size_t tnr_claimed_size = (size);                                                     \
        void *id = tnr_claim_quickly(tnr_claimer, tnr_claimed_kind, tnr_claimed_size, mode);  \
        if (TNR_UNLIKELY(!id)) {                                                              \
            TNR_AROUND_(id, id =, tnr_claim_slowly,                                           \
                        (tnr_claimer, tnr_claimed_kind, tnr_claimed_size, mode), __VA_ARGS__) \
        }                                                                                     \
        if (TNR_LIKELY(id)) {                                                                 \
            fill;                                                                             \
            tnr_sequence_end(tnr_claimer);                                                    \
        }                                                                                     \
        (result) = (__typeof__(result))id;                                                    \
    } while (0)

#define TNR_ALLOC_(id, result, self, kind, ...)                                              \
    TNR_CLAIM_(id, result, self, kind, TNR_FIRST_(__VA_ARGS__, ), TNR_CLAIM_ZEROED, (void)0, \
               __VA_ARGS__)

#define TNR_MAKE_(id, result, self, kind, type, ...)                                     \
    TNR_CLAIM_(id, result, self, kind, sizeof(type), tnr_mode_for_filling(sizeof(type)), \
               TNR_FILL_(id, type, TNR_FIRST_(__VA_ARGS__, )), __VA_ARGS__)
#define TNR_FILL_(id, type, list)               \
    *(type *)id = __extension__({               \
        type tnr_contents = {TNR_SPREAD_ list}; \
        tnr_contents;                           \
    })

#endif

#endif
