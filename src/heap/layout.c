#include "heap/layout.h"

#include <stdlib.h>

#include "platform/error.h"

#define MAX_LAYOUT_SIZE (1024 * MB)

enum {
    MAX_PLAIN_RAW_BYTES = 16 /* more than this in a row may be an array */
};

static bool has_bit(const uintptr_t *bitmap, size_t index)
{
    return bitmap && bitmap[index / WORD_BITS] >> index % WORD_BITS & 1;
}

static tnr_slot_type type_at(const layout *l, size_t index)
{
    for (tnr_slot_type type = TNR_POINTER; type <= TNR_AMBIGUOUS; type++)
        if (has_bit(l->bitmaps[type], index))
            return type;
    return TNR_RAW;
}

static size_t covered_words(const layout *l)
{
    return l->head_words + l->period + WORD_BITS;
}

static const char *find_fault(const tnr_field *field, size_t size)
{
    if ((unsigned)field->type >= SLOT_TYPES)
        return "has an unknown type";
    if (field->offset > size || field->size > size - field->offset)
        return "reaches past the end";
    if (field->type != TNR_RAW &&
        (field->offset % WORD_SIZE || field->size % WORD_SIZE || !field->size))
        return "is not one or more aligned words";
    return NULL;
}

/* Sets a field's bits from word `first` on, and again every `step` words. False if one is taken. */
static bool set_slots(layout *l, const tnr_field *field, size_t first, size_t step)
{
    for (size_t index = first; index < first + field->size / WORD_SIZE; index++) {
        if (type_at(l, index) != TNR_RAW)
            return false;
        for (size_t at = index; at < covered_words(l); at += step)
            l->bitmaps[field->type][at / WORD_BITS] |= (uintptr_t)1 << at % WORD_BITS;
    }
    return true;
}

/* Sets the bits of the head's fields, or those of the element's in every repetition. */
static tnr_status add_fields(layout *l, const tnr_layout *source, bool in_tail, const char *what)
{
    const tnr_field *fields = in_tail ? source->element_fields : source->fields;
    size_t count = in_tail ? source->element_field_count : source->field_count;
    const char *part = in_tail ? "element field" : "field";
    if (count && !fields)
        return tnr_fail(TNR_INVALID, "%s: the list of %zu %ss is null", what, count, part);

    for (size_t i = 0; i < count; i++) {
        const tnr_field *field = &fields[i];
        const char *fault = find_fault(field, in_tail ? source->element_size : source->size);
        if (fault)
            return tnr_fail(TNR_INVALID, "%s: %s %zu (offset %zu, size %zu) %s", what, part, i,
                            field->offset, field->size, fault);
        if (field->type == TNR_RAW)
            continue;
        if (in_tail && (source->size % WORD_SIZE || source->element_size % WORD_SIZE))
            return tnr_fail(TNR_INVALID,
                            "%s: a tail with references must start at a whole word, "
                            "and have elements of whole words",
                            what);

        uintptr_t **bitmap = &l->bitmaps[field->type];
        if (!*bitmap && !(*bitmap = calloc(covered_words(l) / WORD_BITS + 2, WORD_SIZE)))
            return tnr_fail(TNR_NO_MEMORY, "%s: no memory for its layout", what);
        l->has_slots = true;
        l->tail_has_slots |= in_tail;
        l->indexable |= field->size > WORD_SIZE;

        size_t first = (in_tail ? l->head_words : 0) + field->offset / WORD_SIZE;
        if (!set_slots(l, field, first, in_tail ? l->period : covered_words(l)))
            return tnr_fail(TNR_INVALID, "%s: %s %zu overlaps another", what, part, i);
    }
    return TNR_OK;
}

static bool may_hold_raw_array(const layout *l)
{
    size_t raw_bytes = 0;
    for (size_t index = 0; index < l->head_words && raw_bytes <= MAX_PLAIN_RAW_BYTES; index++)
        raw_bytes = type_at(l, index) == TNR_RAW ? raw_bytes + WORD_SIZE : 0;
    return raw_bytes > MAX_PLAIN_RAW_BYTES;
}

tnr_status tnr_layout_compile(const tnr_layout *source, const char *what, layout *l)
{
    *l = (layout){0};
    if (source->size > MAX_LAYOUT_SIZE || source->element_size > MAX_LAYOUT_SIZE)
        return tnr_fail(TNR_INVALID, "%s: a head or an element may have at most %zu MB", what,
                        MAX_LAYOUT_SIZE / MB);
    l->head_words = divide_up(source->size, WORD_SIZE);
    l->period = max_size(1, source->element_size / WORD_SIZE);
    tnr_status status = add_fields(l, source, false, what);
    if (status == TNR_OK)
        status = add_fields(l, source, true, what);
    if (status != TNR_OK)
        return status;
    l->indexable |= source->element_size || may_hold_raw_array(l);
    for (tnr_slot_type type = TNR_POINTER; type <= TNR_AMBIGUOUS; type++)
        l->first[type] = layout_window(l, type, 0, WINDOW);
    return TNR_OK;
}

void tnr_layout_free(layout *l)
{
    for (size_t type = 0; type < SLOT_TYPES; type++)
        free(l->bitmaps[type]);
}

uintptr_t tnr_layout_plan(const layout *l, size_t words)
{
    if (!l->has_slots)
        return 0;
    if (!l->tail_has_slots)
        words = min_size(words, l->head_words);
    if (words > WINDOW)
        return make_plan(PLAN_PART, words);
    uintptr_t plan = 0;
    for (tnr_slot_type type = TNR_POINTER; type <= TNR_AMBIGUOUS; type++) {
        uintptr_t bits = l->first[type] & low_bits(words);
        if (bits && plan)
            return make_plan(PLAN_PART, words);
        if (bits)
            plan = make_plan(type, bits);
    }
    return plan;
}
