/* The values of a dynamic language: integers have a low bit of 0, references a low bit of 1, and
 * every object starts with a header that holds its type and its length. */
#pragma once

#include <stdint.h>

typedef uintptr_t value;

enum {
    REFERENCE_TAG = 1,
    TYPE_BITS = 8
};

typedef enum {
    TYPE_STRING = 1, /* `length` bytes */
    TYPE_FLOAT,      /* one double */
    TYPE_VECTOR,     /* `length` values */
    TYPE_COUNT
} object_type;

typedef struct {
    uintptr_t header;
    value slots[];
} object;
