/* The client's ways to define a kind. */
#include "heap/kinds.h"
#include "platform/error.h"
#include "thread/record.h"

tnr_kind tnr_kind_define(const tnr_kind_spec *spec)
{
    IN_RUNTIME;
    return tnr_kind_add(spec);
}

tnr_kind tnr_kind_define_struct(const char *name, size_t alignment, tnr_mobility mobility,
                                size_t size, const tnr_field *fields, size_t field_count,
                                size_t element_size, tnr_slot_type element_type)
{
    if (element_type != TNR_RAW && element_size != WORD_SIZE) {
        tnr_fail(TNR_INVALID,
                 "kind %s: a tail's element is not one word; describe it to tnr_kind_define", name);
        return 0;
    }
    tnr_field element = {0, element_size, element_type};
    return tnr_kind_define(&(tnr_kind_spec){
        .name = name,
        .layout = {size, fields, field_count, element_size, &element, element_type != TNR_RAW},
        .alignment = alignment,
        .mobility = mobility,
    });
}
