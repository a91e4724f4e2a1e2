/* The entries are chained from buckets, by their index plus one. Neighbouring keys get neighbouring
 * buckets, since they tend to come and go together. */
#include "registry.h"

#include "platform/memory.h"
#include "platform/numbers.h"

#define MAX_CAPACITY ((size_t)1 << 31)

enum {
    MIN_CAPACITY = 1024,
    SHRINK_SHARE = 16
};

static uint32_t *bucket_of(const registry *r, const void *key)
{
    uintptr_t words = (uintptr_t)key / WORD_SIZE;
    return &r->buckets[(words + (words >> lowest_bit(r->capacity)) * 40503) & (r->capacity - 1)];
}

static void chain(registry *r, size_t index)
{
    uint32_t *bucket = bucket_of(r, r->entries[index].key);
    r->entries[index].next = *bucket;
    *bucket = (uint32_t)index + 1;
}

static uint32_t *link_to(const registry *r, size_t index)
{
    uint32_t *link = bucket_of(r, r->entries[index].key);
    while (*link != index + 1)
        link = &r->entries[*link - 1].next;
    return link;
}

static bool resize(registry *r, size_t capacity)
{
    uint32_t *buckets =
        capacity <= MAX_CAPACITY ? tnr_memory_map(capacity * sizeof *buckets) : NULL;
    registry_entry *entries = buckets ? tnr_memory_grow(r->entries, r->capacity * sizeof *entries,
                                                        capacity * sizeof *entries)
                                      : NULL;
    if (!entries) {
        tnr_memory_unmap(buckets, capacity * sizeof *buckets);
        return false;
    }
    tnr_memory_unmap(r->buckets, r->capacity * sizeof *buckets);
    *r = (registry){entries, buckets, r->count, capacity, r->aged, 0};
    for (size_t index = 0; index < r->count; index++)
        chain(r, index);
    return true;
}

registry_entry *layer_find(const registry *r, const void *key)
{
    uint32_t number = r->count ? *bucket_of(r, key) : 0;
    while (number && r->entries[number - 1].key != key)
        number = r->entries[number - 1].next;
    return number ? &r->entries[number - 1] : NULL;
}

registry_entry *layer_add(registry *r, registry_entry entry)
{
    if (r->count == r->capacity && !resize(r, max_size(2 * r->capacity, MIN_CAPACITY)))
        return NULL;
    /* It shrinks only once it has stayed nearly empty for long enough to pay for that. */
    r->sparse_adds = r->count < r->capacity / SHRINK_SHARE ? r->sparse_adds + 1 : 0;
    if (r->sparse_adds > r->capacity / 4 && r->capacity > MIN_CAPACITY)
        resize(r, r->capacity / 2);
    r->entries[r->count] = entry;
    chain(r, r->count);
    return &r->entries[r->count++];
}

static void move(registry *r, size_t to, size_t from)
{
    if (to == from)
        return;
    *link_to(r, from) = (uint32_t)to + 1;
    r->entries[to] = r->entries[from];
}

void layer_remove(registry *r, registry_entry *entry)
{
    size_t hole = (size_t)(entry - r->entries);
    *link_to(r, hole) = entry->next;
    if (hole < r->aged) {
        move(r, hole, --r->aged);
        hole = r->aged;
    }
    move(r, hole, --r->count);
}
