/* One set of programs, with three ways to keep their references, chosen by FRAMES. Each macro has
 * the form of its namesake in <tenure/exact.h>. */
#pragma once

#include <tenure/exact.h>
#include <tenure/tenure.h>

#define CONSERVATIVE 1
#define SHADOW 2
#define EXACT 3

#if FRAMES == EXACT

#define CALL TNR_CALL
#define MAKE TNR_MAKE

static inline tnr_status prepare_frames(tnr_thread *self)
{
    return tnr_use_stack_maps(self);
}

#elif FRAMES == CONSERVATIVE

#define CALL(result, function, ...) ((result) = function TNR_FIRST_(__VA_ARGS__, ))
#define MAKE(result, self, kind, type, ...) \
    ((result) = TNR_NEW(self, kind, type, TNR_INITIALISERS_(TNR_FIRST_(__VA_ARGS__, ))))

static inline tnr_status prepare_frames(tnr_thread *self)
{
    (void)self;
    return TNR_OK;
}

#else

/* As PyPy has it: one global pointer, and only the live references, around each call and around
 * allocation's slow path. It serves one thread, and is not safe to stop at any instruction. */
static void *shadow_stack[1 << 20], **shadow_top = shadow_stack;

#define PUSH(unused, index, reference) shadow[index] = (reference);
#define POP(unused, index, reference) (reference) = shadow[index];
#define AROUND(statement, ...)                              \
    do {                                                    \
        void **shadow = shadow_top;                         \
        TNR_EACH_(PUSH, __VA_ARGS__)                        \
        if (TNR_COUNT_(__VA_ARGS__))                        \
            shadow_top = shadow + TNR_COUNT_(__VA_ARGS__);  \
        statement;                                          \
        if (TNR_COUNT_(__VA_ARGS__))                        \
            shadow = shadow_top -= TNR_COUNT_(__VA_ARGS__); \
        TNR_EACH_(POP, __VA_ARGS__)                         \
    } while (0)

#define CALL(result, function, ...)                                         \
    do {                                                                    \
        __typeof__(result) returned;                                        \
        AROUND(returned = function TNR_FIRST_(__VA_ARGS__, ), __VA_ARGS__); \
        (result) = returned;                                                \
    } while (0)

#define MAKE(result, self, kind, type, ...)                                                  \
    do {                                                                                     \
        type *claimed = tnr_claim_quickly(self, kind, sizeof(type), TNR_CLAIM_UNFILLED);     \
        if (TNR_UNLIKELY(!claimed))                                                          \
            AROUND(claimed = tnr_claim_slowly(self, kind, sizeof(type), TNR_CLAIM_UNFILLED), \
                   __VA_ARGS__);                                                             \
        if (TNR_LIKELY(claimed)) {                                                           \
            *claimed = (type){TNR_INITIALISERS_(TNR_FIRST_(__VA_ARGS__, ))};                 \
            tnr_sequence_end(self);                                                          \
        }                                                                                    \
        (result) = claimed;                                                                  \
    } while (0)

static void scan_shadow_stack(tnr_visitor *visitor, void *bottom)
{
    for (void **slot = bottom; slot < shadow_top; slot++)
        tnr_visit(visitor, slot);
}

static inline tnr_status prepare_frames(tnr_thread *self)
{
    return tnr_add_root_scanner(self, scan_shadow_stack, shadow_stack);
}

#endif
