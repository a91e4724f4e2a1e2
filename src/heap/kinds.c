#include "heap/kinds.h"

#include <stdio.h>
#include <stdlib.h>

#include "heap/tagging.h"
#include "platform/error.h"
#include "platform/futex.h"

enum {
    MAX_KINDS = 1 << 16,
    MAX_HEADER_BITS = 32,
    DEFAULT_ALIGNMENT = 16,
    MAX_ALIGNMENT = 4096
};

futex_lock tnr_kinds_lock;
static _Atomic uint32_t count; /* zero until the runtime starts */
static bool nothing_moves;
static kind *table[MAX_KINDS];

uint32_t tnr_kind_count(void)
{
    return atomic_load(&count);
}

kind *tnr_kind_find(tnr_kind number)
{
    return number < atomic_load(&count) ? table[number] : NULL;
}

uintptr_t tnr_kind_plan(const kind *k, size_t cell_size)
{
    size_t words = cell_size / WORD_SIZE;
    if (!k->has_slots)
        return 0;
    if (k->header_mask && words <= WINDOW)
        return make_plan(PLAN_HEADER, words);
    if (k->header_mask || k->trace)
        return make_plan(PLAN_PART, words);
    return tnr_layout_plan(k->layouts, words);
}

static const char *find_fault(const tnr_kind_spec *spec)
{
    const tnr_header *header = &spec->header;
    bool has_header = header->bits || header->layouts || header->layout_count;
    bool has_fields = spec->layout.field_count || spec->layout.element_field_count;
    if (has_header + has_fields + (spec->trace != NULL) > 1)
        return "give only one of fields, a header and a callback";
    if (spec->alignment > MAX_ALIGNMENT || spec->alignment & (spec->alignment - 1))
        return "the alignment must be a power of two up to 4096";
    if ((unsigned)spec->mobility > TNR_NEVER_MOVES)
        return "unknown mobility";
    if (!has_header)
        return spec->layout.size || spec->layout.element_size ? NULL : "it has no size";
    if (!header->bits || header->bits > MAX_HEADER_BITS || header->shift >= WORD_BITS ||
        header->shift + header->bits > WORD_BITS)
        return "the header must be 1 to 32 bits inside one word";
    if (header->offset % WORD_SIZE || header->offset >= TNR_LARGE_SIZE)
        return "the header's offset must be a whole number of words, inside the object";
    if (!header->layouts || !header->layout_count ||
        (uint64_t)(header->layout_count - 1) >> header->bits)
        return "the header needs at least one layout, and no more than its bits can name";
    return NULL;
}

static tnr_status compile_layouts(kind *k, const tnr_layout *sources, size_t layout_count)
{
    layout *layouts = calloc(layout_count, sizeof *layouts);
    if (!layouts)
        return tnr_fail(TNR_NO_MEMORY, "kind %s: no memory for its layouts", k->name);
    k->layouts = layouts;
    k->layout_count = layout_count;
    for (size_t i = 0; i < layout_count; i++) {
        char what[sizeof k->name + 48];
        if (k->header_mask)
            snprintf(what, sizeof what, "kind %s, layout %zu", k->name, i);
        else
            snprintf(what, sizeof what, "kind %s", k->name);
        layout *l = &layouts[i];
        tnr_status status = tnr_layout_compile(&sources[i], what, l);
        if (status != TNR_OK)
            return status;
        if (k->header_mask && i == 0 && l->has_slots)
            return tnr_fail(TNR_INVALID,
                            "%s: it describes objects whose header is not written yet, so it can "
                            "have no references; number the types from 1",
                            what);
        k->has_slots |= l->has_slots;
        k->has_ambiguous_slots |= l->bitmaps[TNR_AMBIGUOUS] != NULL;
        k->indexable |= l->indexable;
    }
    return TNR_OK;
}

static tnr_status describe(kind *k, const tnr_kind_spec *spec)
{
    snprintf(k->name, sizeof k->name, "%s", spec->name ? spec->name : "(unnamed)");
    const char *fault = find_fault(spec);
    if (fault)
        return tnr_fail(TNR_INVALID, "kind %s: %s", k->name, fault);

    const tnr_header *header = &spec->header;
    k->size = spec->layout.size;
    if (header->bits) {
        k->header_word = header->offset / WORD_SIZE;
        k->header_shift = header->shift;
        k->header_mask = UINTPTR_MAX >> (WORD_BITS - header->bits);
        k->size = max_size(k->size, header->offset + WORD_SIZE);
    }
    k->fixed_size = !header->bits && !spec->layout.element_size;
    k->alignment = max_size(spec->alignment ? spec->alignment : DEFAULT_ALIGNMENT,
                            tnr_value_tagging.alignment);
    k->trace = spec->trace;
    k->trace_data = spec->trace_data;
    k->has_slots = spec->trace != NULL;
    k->always_dirty = spec->trace && !spec->trace_is_pure;

    k->indexable = spec->trace != NULL;
    tnr_status status = header->bits ? compile_layouts(k, header->layouts, header->layout_count)
                                     : compile_layouts(k, &spec->layout, 1);
    k->moves = !nothing_moves && (spec->mobility == TNR_MOVES ||
                                  (spec->mobility == TNR_MOVES_IF_PLAIN && !k->indexable));
    return status;
}

static void destroy(kind *k)
{
    for (size_t i = 0; i < k->layout_count; i++)
        tnr_layout_free(&k->layouts[i]);
    free(k->layouts);
    free(k);
}

static tnr_status publish(kind *k)
{
    take_lock(&tnr_kinds_lock);
    uint32_t number = atomic_load(&count);
    if (number < MAX_KINDS) {
        k->number = number;
        table[number] = k;
        atomic_store(&count, number + 1);
    }
    drop_lock(&tnr_kinds_lock);
    return number < MAX_KINDS ? TNR_OK
                              : tnr_fail(TNR_INVALID, "kind %s: no kind can be numbered above %d",
                                         k->name, MAX_KINDS - 1);
}

tnr_kind tnr_kind_add(const tnr_kind_spec *spec)
{
    kind *k = NULL;
    if (!atomic_load(&count))
        tnr_fail(TNR_WRONG_STATE, "cannot define a kind: call tnr_start first");
    else if (!spec)
        tnr_fail(TNR_INVALID, "cannot define a kind from a null description");
    else if (!(k = calloc(1, sizeof *k)))
        tnr_fail(TNR_NO_MEMORY, "no memory for a kind");
    else if (describe(k, spec) == TNR_OK && publish(k) == TNR_OK)
        return k->number;
    else
        destroy(k);
    return 0;
}

tnr_status tnr_kinds_open(bool never_move)
{
    static const char *const names[SLOT_TYPES] = {"TNR_BYTES", "TNR_POINTERS", "TNR_VALUES",
                                                  "TNR_WORDS"};
    nothing_moves = never_move;
    atomic_store(&count, TNR_BYTES);
    for (tnr_slot_type type = TNR_RAW; type <= TNR_AMBIGUOUS; type++) {
        const tnr_field element = {0, type == TNR_RAW ? 1 : WORD_SIZE, type};
        if (!tnr_kind_add(&(tnr_kind_spec){.name = names[type],
                                           .layout = {0, NULL, 0, element.size, &element, 1}}))
            return tnr_error();
    }
    return TNR_OK;
}

void tnr_kinds_close(void)
{
    for (uint32_t number = atomic_exchange(&count, 0); number-- > TNR_BYTES;)
        destroy(table[number]);
}
