#include "heap/tagging.h"

#include "platform/error.h"

enum {
    MAX_TAG_BITS = 6,
    MAX_LOW_BITS = 4,
    MIN_ADDRESS_BITS = WORD_BITS == 64 ? 47 : 32
};

tagging tnr_value_tagging;

tnr_tagging tnr_low_tags(unsigned bits, uint64_t reference_tags)
{
    return (tnr_tagging){.tag_bits = bits,
                         .reference_tags = reference_tags,
                         .address_mask = bits < WORD_BITS ? ~low_bits(bits) : 0};
}

tnr_tagging tnr_nan_boxing(tnr_value prefix_mask, tnr_value prefix, unsigned address_bits)
{
    return (tnr_tagging){.prefix_mask = prefix_mask,
                         .prefix = prefix,
                         .reference_tags = 1,
                         .address_mask =
                             address_bits < WORD_BITS ? low_bits(address_bits) : UINTPTR_MAX};
}

static const char *find_fault(const tnr_tagging *t)
{
    uintptr_t needed = (UINTPTR_MAX >> (WORD_BITS - MIN_ADDRESS_BITS)) & ~low_bits(MAX_LOW_BITS);
    if (t->tag_bits > MAX_TAG_BITS || t->tag_shift >= WORD_BITS ||
        t->tag_shift + t->tag_bits > WORD_BITS)
        return "the tag must be at most 6 bits, inside the word";
    if ((t->address_mask & needed) != needed)
        return "address_mask must cover bits 4 to 46, so low tags have at most 4 bits";
    if ((t->prefix_mask | low_bits(t->tag_bits) << t->tag_shift) & t->address_mask)
        return "the prefix or the tag overlaps the address";
    if (t->prefix_mask & low_bits(t->tag_bits) << t->tag_shift)
        return "the prefix overlaps the tag";
    if (t->prefix & ~t->prefix_mask)
        return "the prefix has bits outside prefix_mask";
    if (!t->reference_tags ||
        (t->tag_bits < MAX_TAG_BITS && t->reference_tags >> (1U << t->tag_bits)))
        return "reference_tags must have bit t set for each tag t of a reference, and no others";
    return NULL;
}

/* Most sets of tags are "these bits have these values", which the prefix can test alone. */
static void fold_tags_into_prefix(tagging *t)
{
    uintptr_t always_set = t->tag_mask, always_clear = t->tag_mask;
    for (uintptr_t tag = 0; tag <= t->tag_mask; tag++) {
        if (t->reference_tags >> tag & 1) {
            always_set &= tag;
            always_clear &= ~tag;
        }
    }
    int free_bits = __builtin_popcountl(t->tag_mask & ~(always_set | always_clear));
    if (__builtin_popcountll(t->reference_tags) == 1 << free_bits) {
        t->prefix_mask |= (always_set | always_clear) << t->tag_shift;
        t->prefix |= always_set << t->tag_shift;
        t->tag_mask = 0;
    }
}

tnr_status tnr_tagging_set(const tnr_tagging *given)
{
    tnr_tagging t = *given;
    if (!(t.prefix_mask | t.prefix | t.tag_shift | t.tag_bits | t.reference_tags | t.address_mask))
        t = tnr_low_tags(0, 1);
    const char *fault = find_fault(&t);
    if (fault)
        return tnr_fail(TNR_INVALID, "bad tagging: %s", fault);
    tnr_value_tagging = (tagging){
        .prefix_mask = t.prefix_mask,
        .prefix = t.prefix,
        .address_mask = t.address_mask,
        .tag_mask = low_bits(t.tag_bits),
        .reference_tags = t.reference_tags,
        .tag_shift = t.tag_shift,
        .high_bits = (unsigned)__builtin_clzl(t.address_mask),
        .alignment = low_bits(MAX_LOW_BITS) & ~t.address_mask & 8 ? 16 : 8,
    };
    fold_tags_into_prefix(&tnr_value_tagging);
    return TNR_OK;
}
