/* The part that every manager shares which needs no description of objects and no write barrier.
 *
 * The including header defines:
 *   allocate_struct(bytes)      memory for references that the caller is about to fill
 *   allocate_references(bytes)  memory for references, all null
 *   allocate_raw(bytes)         memory that never holds a reference
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "../dynamic.h"

typedef struct mutator mutator;

typedef enum {
    HOLDS_RAW,
    HOLDS_POINTER
} kind;

#define KIND(type, ...) HOLDS_POINTER
/* A reference before a raw tail, which makes the list of fields non-empty, must still be traced. */
#define ARRAY_KIND(type, tail, slot, ...) (kind)((sizeof #__VA_ARGS__ > 1) | HOLDS_##slot)

#define NEW(m, k, type, ...)                                              \
    __extension__({                                                       \
        (void)(m), (void)(k);                                             \
        type new_contents = {__VA_ARGS__};                                \
        type *new_object = require_memory(allocate_struct(sizeof(type))); \
        *new_object = new_contents;                                       \
        new_object;                                                       \
    })

#define NEW_ARRAY(m, k, type, tail, count) \
    ((type *)allocate(m, k, offsetof(type, tail) + (size_t)(count) * sizeof((type *)0)->tail[0]))

#define keep_alive(object) ((void)(object))
#define STORE(m, place, reference) ((void)(m), (void)((place) = (reference)))

static inline void *require_memory(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

static inline void *allocate(mutator *m, kind k, size_t bytes)
{
    (void)m;
    /* NOLINTNEXTLINE(bugprone-branch-clone): some managers have one call for both */
    return require_memory(k == HOLDS_RAW ? allocate_raw(bytes) : allocate_references(bytes));
}

static inline kind dynamic_kind(void)
{
    return HOLDS_POINTER;
}

static inline object *dynamic_new(mutator *m, kind k, object_type type, size_t bytes)
{
    (void)k;
    return allocate(m, type == TYPE_VECTOR ? HOLDS_POINTER : HOLDS_RAW, bytes);
}
