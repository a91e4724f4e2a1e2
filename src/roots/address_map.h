/* A hash table from addresses to words that never calls malloc. All zeros is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uintptr_t key; /* zero if the entry is empty */
    uintptr_t value;
} address_entry;

typedef struct {
    address_entry *entries;
    size_t capacity, count;
} address_map;

/* Null if the key is absent. An entry is valid until the map next changes. */
address_entry *tnr_map_find(const address_map *map, uintptr_t key);

/* Makes room for `count` entries in all. False if there is no memory. */
bool tnr_map_reserve(address_map *map, size_t count);

/* The key's entry, with a value of zero if it is new. Null if there is no memory. */
address_entry *tnr_map_insert(address_map *map, uintptr_t key);

void tnr_map_remove(address_map *map, address_entry *entry);
void tnr_map_clear(address_map *map);

/* The first entry in use from this position on, or null. */
address_entry *tnr_map_from(const address_map *map, size_t position);

#define FOR_EACH_ENTRY(entry, map)                           \
    for (address_entry *entry = tnr_map_from(map, 0); entry; \
         entry = tnr_map_from(map, (size_t)(entry - (map)->entries) + 1))
