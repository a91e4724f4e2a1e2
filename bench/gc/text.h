/* The keys of the two hash-table workloads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A number's name has 8 to 23 letters. */
static inline size_t name_length(uint32_t number)
{
    return 8 + (number & 15);
}

/* Writes the name: eight letters for the number's hexadecimal digits, then dots. */
static inline void write_name(char *text, uint32_t number)
{
    for (size_t i = 0; i < 8; i++)
        text[i] = (char)('a' + (number >> (4 * i) & 15));
    for (size_t i = 8; i < name_length(number); i++)
        text[i] = '.';
}

/* FNV-1a over the first eight letters, folded. */
static inline uint32_t hash_name(const char *text)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < 8; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619U;
    return hash ^ hash >> 15;
}
