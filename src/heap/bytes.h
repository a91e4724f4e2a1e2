/* Searching tables of bytes a word at a time. A table is readable up to a word past `end`. */
#pragma once

#include <string.h>

#include "platform/numbers.h"

#define EACH_BYTE(value) (UINTPTR_MAX / 0xff * (value))

static inline uintptr_t load_bytes(const uint8_t *at)
{
    uintptr_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Each returns the first such index in [from, end), or `end`. */
static inline size_t find_nonzero(const uint8_t *table, size_t from, size_t end)
{
    for (; from < end; from += WORD_SIZE) {
        uintptr_t bytes = load_bytes(table + from);
        if (bytes)
            return min_size(end, from + lowest_bit(bytes) / CHAR_BIT);
    }
    return end;
}

static inline size_t find_zero(const uint8_t *table, size_t from, size_t end)
{
    for (; from < end; from += WORD_SIZE) {
        uintptr_t bytes = load_bytes(table + from);
        uintptr_t zeros = (bytes - EACH_BYTE(1)) & ~bytes & EACH_BYTE(0x80);
        if (zeros)
            return min_size(end, from + lowest_bit(zeros) / CHAR_BIT);
    }
    return end;
}
