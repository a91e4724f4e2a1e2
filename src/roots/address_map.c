/* Open addressing with linear probing. The table is between an eighth and a half full. */
#include "roots/address_map.h"

#include "platform/memory.h"

enum {
    MIN_CAPACITY = 256
};

/* The capacity is mixed in, or copying one table into a smaller one in order would pile keys up. */
static size_t home_of(const address_map *map, uintptr_t key)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (key ^ map->capacity) * golden;
    return (size_t)((hash ^ hash >> 32) * golden >> 32) & (map->capacity - 1);
}

static address_entry *probe(const address_map *map, uintptr_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static bool resize(address_map *map, size_t capacity)
{
    address_map resized = {tnr_memory_map(capacity * sizeof(address_entry)), capacity, map->count};
    if (!resized.entries)
        return false;
    FOR_EACH_ENTRY (entry, map)
        *probe(&resized, entry->key) = *entry;
    tnr_map_clear(map);
    *map = resized;
    return true;
}

address_entry *tnr_map_find(const address_map *map, uintptr_t key)
{
    address_entry *entry = map->count ? probe(map, key) : NULL;
    return entry && entry->key ? entry : NULL;
}

bool tnr_map_reserve(address_map *map, size_t count)
{
    size_t capacity = map->capacity ? map->capacity : MIN_CAPACITY;
    while (capacity / 2 < count)
        capacity *= 2;
    return capacity == map->capacity || resize(map, capacity);
}

address_entry *tnr_map_insert(address_map *map, uintptr_t key)
{
    if (!tnr_map_reserve(map, map->count + 1))
        return NULL;
    address_entry *entry = probe(map, key);
    if (!entry->key) {
        *entry = (address_entry){key, 0};
        map->count++;
    }
    return entry;
}

void tnr_map_remove(address_map *map, address_entry *entry)
{
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(entry - map->entries);
    for (size_t at = (gap + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
        /* An entry may fill the gap if that lies on its way from home. */
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - gap) & mask)) {
            map->entries[gap] = map->entries[at];
            gap = at;
        }
    }
    map->entries[gap].key = 0;
    if (--map->count < map->capacity / 8 && map->capacity > MIN_CAPACITY)
        resize(map, map->capacity / 2);
}

void tnr_map_clear(address_map *map)
{
    tnr_memory_unmap(map->entries, map->capacity * sizeof(address_entry));
    *map = (address_map){0};
}

address_entry *tnr_map_from(const address_map *map, size_t position)
{
    for (; map->count && position < map->capacity; position++)
        if (map->entries[position].key)
            return &map->entries[position];
    return NULL;
}
