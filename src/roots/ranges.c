/* Roots that the client registers: ranges of slots, and scanners. */
#include <tenure/roots.h>

#include "platform/error.h"
#include "platform/futex.h"
#include "roots/address_map.h"
#include "roots/roots.h"
#include "thread/world.h"

upper_roots tnr_upper_roots;

futex_lock tnr_ranges_lock;
static address_map ranges;   /* from a start to a size in bytes, plus the type in its low bits */
static address_map scanners; /* from data to a function */

static tnr_status add(tnr_thread *self, address_map *map, void *key, uintptr_t value)
{
    tnr_status status = check_caller(self, "add roots");
    if (status != TNR_OK)
        return status;
    if (span_at((uintptr_t)key))
        return tnr_fail(TNR_INVALID, "cannot add roots at %p, which is in the heap", key);
    tnr_atomic_begin(self);
    take_lock(&tnr_ranges_lock);
    address_entry *entry = tnr_map_insert(map, (uintptr_t)key);
    bool known = entry && entry->value;
    if (entry && !known)
        entry->value = value;
    drop_lock(&tnr_ranges_lock);
    tnr_atomic_end(self);
    if (!entry)
        return tnr_fail(TNR_NO_MEMORY, "no memory for the table of roots");
    return known ? tnr_fail(TNR_INVALID, "the roots at %p have been added already", key) : TNR_OK;
}

static tnr_status withdraw(tnr_thread *self, address_map *map, void *key)
{
    tnr_status status = check_caller(self, "remove roots");
    if (status != TNR_OK)
        return status;
    tnr_atomic_begin(self);
    take_lock(&tnr_ranges_lock);
    address_entry *entry = tnr_map_find(map, (uintptr_t)key);
    if (entry)
        tnr_map_remove(map, entry);
    drop_lock(&tnr_ranges_lock);
    tnr_atomic_end(self);
    return entry ? TNR_OK : tnr_fail(TNR_INVALID, "no roots were added at %p", key);
}

tnr_status tnr_add_roots(tnr_thread *self, void *start, size_t size, tnr_slot_type type)
{
    if (!start || (uintptr_t)start % WORD_SIZE || size % WORD_SIZE ||
        size > UINTPTR_MAX - (uintptr_t)start)
        return tnr_fail(TNR_INVALID, "roots must be aligned words, not %zu bytes at %p", size,
                        start);
    if (type != TNR_POINTER && type != TNR_VALUE && type != TNR_AMBIGUOUS)
        return tnr_fail(TNR_INVALID, "roots must be TNR_POINTER, TNR_VALUE or TNR_AMBIGUOUS");
    return add(self, &ranges, start, size + type);
}

tnr_status tnr_remove_roots(tnr_thread *self, void *start)
{
    return withdraw(self, &ranges, start);
}

tnr_status tnr_add_root_scanner(tnr_thread *self, tnr_root_scanner *scanner, void *data)
{
    if (!scanner || !data)
        return tnr_fail(TNR_INVALID, "a root scanner needs a function, and data to identify it");
    return add(self, &scanners, data, (uintptr_t)scanner);
}

tnr_status tnr_remove_root_scanner(tnr_thread *self, void *data)
{
    return withdraw(self, &scanners, data);
}

size_t tnr_visit_ranges(tnr_visitor *visitor, bool ambiguous)
{
    size_t bytes = 0;
    for (const thread *t = tnr_world_threads(); t; t = t->next) {
        tnr_upper_roots.visit_record(visitor, t, ambiguous);
        if (t->running != t)
            tnr_upper_roots.visit_record(visitor, t->running, ambiguous);
    }
    if (ambiguous)
        tnr_upper_roots.visit_others(visitor);
    FOR_EACH_ENTRY (range, &ranges) {
        tnr_slot_type type = (tnr_slot_type)(range->value % WORD_SIZE);
        size_t words = (type == TNR_AMBIGUOUS) == ambiguous ? range->value / WORD_SIZE : 0;
        for (size_t i = 0; i < words; i++)
            visitor->visit(visitor, (word *)range->key + i, type);
        bytes += words * WORD_SIZE;
    }
    if (!ambiguous)
        FOR_EACH_ENTRY (scanner, &scanners)
            ((tnr_root_scanner *)scanner->value)(visitor, (void *)scanner->key);
    return bytes;
}

void tnr_ranges_close(void)
{
    tnr_map_clear(&ranges);
    tnr_map_clear(&scanners);
}
