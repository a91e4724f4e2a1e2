/* Tagged values: words that hold either a reference or an immediate, such as an integer. */
#ifndef TENURE_VALUE_H
#define TENURE_VALUE_H

#include <tenure/base.h>

TNR_BEGIN_DECLARATIONS

typedef uintptr_t tnr_value;

/* A value is a reference if (value & prefix_mask) == prefix, and its tag, the tag_bits bits from
 * tag_shift up, is a number whose bit is set in reference_tags. Its address is value &
 * address_mask. When the object moves, all other bits are kept. With every member zero, values are
 * pointers. */
typedef struct {
    tnr_value prefix_mask, prefix;
    unsigned tag_shift, tag_bits; /* at most 6 bits */
    uint64_t reference_tags;
    tnr_value address_mask;
} tnr_tagging;

/* Tags in the low `bits` bits, at most 4. Tag t marks a reference if reference_tags has bit t. */
TNR_API tnr_tagging tnr_low_tags(unsigned bits, uint64_t reference_tags);

/* A value is a reference if (value & prefix_mask) == prefix. Its low address_bits bits, 47 or 48,
 * are the address. */
TNR_API tnr_tagging tnr_nan_boxing(tnr_value prefix_mask, tnr_value prefix, unsigned address_bits);

TNR_END_DECLARATIONS

#endif
