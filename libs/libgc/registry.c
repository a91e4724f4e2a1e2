#include "registry.h"

#include "platform/memory.h"
#include "platform/numbers.h"

enum {
    FIRST_CAPACITY = 128
};

registry_entry *layer_find(const registry *r, const void *key)
{
    const address_entry *place = tnr_map_find(&r->places, (uintptr_t)key);
    return place ? &r->entries[place->value] : NULL;
}

registry_entry *layer_add(registry *r, registry_entry entry)
{
    if (r->count == r->capacity) {
        size_t capacity = max_size(2 * r->capacity, FIRST_CAPACITY);
        registry_entry *larger =
            tnr_memory_grow(r->entries, r->capacity * sizeof entry, capacity * sizeof entry);
        if (!larger)
            return NULL;
        r->entries = larger;
        r->capacity = capacity;
    }
    address_entry *place = tnr_map_insert(&r->places, (uintptr_t)entry.key);
    if (!place)
        return NULL;
    place->value = r->count;
    r->entries[r->count] = entry;
    return &r->entries[r->count++];
}

static void move(registry *r, size_t to, size_t from)
{
    if (to == from)
        return;
    r->entries[to] = r->entries[from];
    tnr_map_find(&r->places, (uintptr_t)r->entries[to].key)->value = to;
}

void layer_remove(registry *r, registry_entry *entry)
{
    size_t hole = (size_t)(entry - r->entries);
    tnr_map_remove(&r->places, tnr_map_find(&r->places, (uintptr_t)entry->key));
    if (hole < r->aged) {
        move(r, hole, --r->aged);
        hole = r->aged;
    }
    move(r, hole, --r->count);
}
