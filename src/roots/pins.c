/* Explicit pins: counts by object. An object's count is the sum of its entries in two tables, so
 * that a minor collection reads only the pins that are new since the last. */
#include <tenure/roots.h>

#include "platform/error.h"
#include "platform/futex.h"
#include "roots/address_map.h"
#include "roots/roots.h"

futex_lock tnr_pins_lock;
static address_map recent_pins, aged_pins;

static bool count_pin(uintptr_t object)
{
    address_entry *entry = tnr_map_insert(&recent_pins, object);
    if (entry)
        entry->value++;
    return entry != NULL;
}

static bool discount_from(address_map *pins, uintptr_t object)
{
    address_entry *entry = tnr_map_find(pins, object);
    if (entry && !--entry->value)
        tnr_map_remove(pins, entry);
    return entry != NULL;
}

static bool discount_pin(uintptr_t object)
{
    return discount_from(&recent_pins, object) || discount_from(&aged_pins, object);
}

static tnr_status change_count(tnr_thread *self, const void *address, bool pin)
{
    tnr_status status = check_caller(self, pin ? "pin" : "unpin");
    if (status != TNR_OK)
        return status;
    tnr_atomic_begin(self);
    uintptr_t object = (uintptr_t)tnr_object_start(address);
    take_lock(&tnr_pins_lock);
    bool changed = !object || (pin ? count_pin(object) : discount_pin(object));
    drop_lock(&tnr_pins_lock);
    tnr_atomic_end(self);
    if (changed)
        return TNR_OK;
    return pin ? tnr_fail(TNR_NO_MEMORY, "no memory for the table of pins")
               : tnr_fail(TNR_INVALID, "cannot unpin %p: it is not pinned", address);
}

tnr_status tnr_pin(tnr_thread *self, const void *address)
{
    return change_count(self, address, true);
}

tnr_status tnr_unpin(tnr_thread *self, const void *address)
{
    return change_count(self, address, false);
}

static void visit_table(tnr_visitor *visitor, const address_map *pins)
{
    FOR_EACH_ENTRY (pin, pins)
        visitor->visit(visitor, &pin->key, TNR_AMBIGUOUS);
}

void tnr_visit_pins(tnr_visitor *visitor, bool recent)
{
    visit_table(visitor, &recent_pins);
    if (!recent)
        visit_table(visitor, &aged_pins);
}

void tnr_age_pins(void)
{
    /* Without the memory they stay recent, which only costs time. */
    if (!recent_pins.count || !tnr_map_reserve(&aged_pins, aged_pins.count + recent_pins.count))
        return;
    FOR_EACH_ENTRY (pin, &recent_pins)
        tnr_map_insert(&aged_pins, pin->key)->value += pin->value;
    tnr_map_clear(&recent_pins);
}

void tnr_pins_close(void)
{
    tnr_map_clear(&recent_pins);
    tnr_map_clear(&aged_pins);
}
