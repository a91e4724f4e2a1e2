/* Decoding the client's tagged values. */
#pragma once

#include <tenure/kind.h>

#include "platform/numbers.h"

typedef struct {
    uintptr_t prefix_mask, prefix, address_mask, tag_mask;
    uint64_t reference_tags;
    unsigned tag_shift;
    unsigned high_bits; /* above the address */
    size_t alignment;   /* that low tags need */
    /* If not null, an ambiguous slot refers to a cell only at an offset that is true here. The
     * entry for MAX_DISPLACEMENT stands for all from there on. */
    const bool *displacements;
} tagging;

enum {
    MAX_DISPLACEMENT = 4096
};

extern tagging tnr_value_tagging;

tnr_status tnr_tagging_set(const tnr_tagging *given);

static inline bool is_reference(const tagging *t, uintptr_t value)
{
    return (value & t->prefix_mask) == t->prefix &&
           (!t->tag_mask || t->reference_tags >> (value >> t->tag_shift & t->tag_mask) & 1);
}

/* The address in an exact slot, or zero. */
static inline uintptr_t slot_address(tnr_slot_type type, uintptr_t value)
{
    if (type == TNR_POINTER)
        return value;
    return is_reference(&tnr_value_tagging, value) ? value & tnr_value_tagging.address_mask : 0;
}
