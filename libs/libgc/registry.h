/* A table of entries by address, that keeps the recent ones together: a minor collection need not
 * look at the others. All zeros is an empty one. It never calls malloc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    void *key, *data;
    uintptr_t function;
    uint32_t mode, next;
} registry_entry;

typedef struct {
    registry_entry *entries;
    uint32_t *buckets;
    size_t count, capacity;
    size_t aged; /* the first entries, which have been through a collection */
    size_t sparse_adds;
} registry;

/* An entry is valid until the table next changes. The first is null if there is none, and the
 * second, which does not look for an earlier one with the key, if there is no memory. */
registry_entry *layer_find(const registry *r, const void *key);
registry_entry *layer_add(registry *r, registry_entry entry);
void layer_remove(registry *r, registry_entry *entry);

/* The body may remove the entry. */
#define FOR_EACH_REGISTERED(entry, r, only_recent)                                 \
    for (size_t at = (r)->count, end = (only_recent) ? (r)->aged : 0; at-- > end;) \
        for (registry_entry *entry = &(r)->entries[at]; entry; entry = NULL)
