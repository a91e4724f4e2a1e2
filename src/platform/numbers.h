/* Sizes and rounding. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#define KB ((size_t)1 << 10)
#define MB ((size_t)1 << 20)
#define WORD_SIZE sizeof(uintptr_t)
#define WORD_BITS (WORD_SIZE * CHAR_BIT)
#define CACHE_LINE 64
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))

/* A word of a client's memory, whatever type the client gave it. */
typedef uintptr_t __attribute__((may_alias)) word;

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit;
}

static inline size_t round_up(size_t value, size_t unit)
{
    return divide_up(value, unit) * unit;
}

/* a - b, or zero if that would be negative. */
static inline size_t excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

/* For a count below WORD_BITS. */
static inline uintptr_t low_bits(size_t count)
{
    return ((uintptr_t)1 << count) - 1;
}

static inline size_t lowest_bit(uintptr_t bits)
{
    return (unsigned)__builtin_ctzl(bits);
}
