/* Each way to describe a kind: its references are followed and updated, and nothing else is. */
#include <string.h>

#include "support.h"

static void *holder;
static uintptr_t first_address;

/* Makes a holder on another thread, checks it through every sort of collection, and then checks
 * that the nodes it holds have moved. */
static void exercise(void (*make)(tnr_thread *), void (*check)(tnr_thread *))
{
    holder = NULL;
    assert_ok(tnr_add_roots(main_thread, &holder, sizeof holder, TNR_POINTER));
    elsewhere(make);
    for (tnr_collection c = TNR_COLLECT_MINOR; c <= TNR_COLLECT_COMPACT; c++) {
        collect(c);
        make_garbage(main_thread, MB);
        elsewhere(check);
        assert_ok(tnr_verify(main_thread));
    }
    assert_true(tnr_get_statistics().moved_bytes > 0);
}

typedef struct {
    node *first;
    uintptr_t lookalike;
    node *several[3];
} mixed;

static void make_mixed(tnr_thread *self)
{
    node *first = make_list(self, 2);
    first_address = disguise(first);
    holder = TNR_NEW(self, TNR_KIND(mixed, first, several), mixed, first, (uintptr_t)first,
                     {make_list(self, 3), NULL, make_list(self, 4)});
}

static void check_mixed(tnr_thread *self)
{
    (void)self;
    const mixed *m = holder;
    require(is_list(m->first, 2) && is_list(m->several[0], 3) && is_list(m->several[2], 4));
    require(m->lookalike == ~first_address);
}

TEST(a_struct_has_its_fields_updated_and_its_raw_words_left)
{
    exercise(make_mixed, check_mixed);
}

/* Elements of three words, so that windows of slots start at every phase. */
typedef struct {
    size_t count;
    node *head;
    struct entry {
        node *key;
        long raw;
        node *value;
    } entries[];
} table;

static size_t table_length;

static void make_table(tnr_thread *self)
{
    const tnr_field head[] = {TNR_FIELDS(table, head)};
    const tnr_field element[] = {TNR_FIELDS(struct entry, key, value)};
    tnr_kind kind = tnr_kind_define(&(tnr_kind_spec){
        .name = "table", .layout = {sizeof(table), head, 1, sizeof(struct entry), element, 2}});
    table *t = holder = TNR_NEW_ARRAY(self, kind, table, entries, table_length);
    TNR_STORE(self, t->head, make_list(self, 5));
    for (size_t i = 0; i < table_length; i++) {
        TNR_STORE(self, t->entries[i].key, new_node(self, NULL, (long)i));
        TNR_STORE(self, t->entries[i].value, new_node(self, NULL, -(long)i));
        t->entries[i].raw = (long)t->head;
    }
    first_address = disguise(t->head);
}

static void check_table(tnr_thread *self)
{
    table *t = holder;
    require(is_list(t->head, 5));
    for (size_t i = 0; i < table_length; i++) {
        require(t->entries[i].key->value == (long)i && t->entries[i].value->value == -(long)i);
        require((uintptr_t)t->entries[i].raw == ~first_address);
        if (i % 97 == 0) /* for the next collection to find by its card */
            TNR_STORE(self, t->entries[i].value, new_node(self, NULL, -(long)i));
    }
}

TEST(a_tail_repeats_to_the_end_at_every_size)
{
    static const size_t lengths[] = {0, 1, 19, 20, 21, 200, 1500, 9000, 50000};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        table_length = lengths[i];
        start_with((tnr_options){0});
        exercise(make_table, check_table);
        for (int round = 0; round < 2; round++) {
            collect(TNR_COLLECT_MINOR);
            elsewhere(check_table);
        }
        shut_down(NULL);
    }
}

enum {
    PAIR = 1,
    TEXT,
    VECTOR,
    TYPE_SHIFT = 4,
    LONG_VECTOR = 700
};

typedef struct {
    uintptr_t header;
    void *slots[];
} object;

static object *new_object(tnr_thread *self, tnr_kind kind, uintptr_t type, size_t slots)
{
    object *o = TNR_NEW_ARRAY(self, kind, object, slots, slots);
    o->header = 0xab005 | type << TYPE_SHIFT;
    return o;
}

static void make_objects(tnr_thread *self)
{
    const tnr_field pair = {sizeof(object), 2 * sizeof(void *), TNR_POINTER};
    const tnr_field slot = {0, sizeof(void *), TNR_POINTER};
    const tnr_layout layouts[] = {
        [PAIR] = {.size = 3 * sizeof(void *), .fields = &pair, .field_count = 1},
        [TEXT] = {.size = sizeof(object), .element_size = 1},
        [VECTOR] = {sizeof(object), NULL, 0, sizeof(void *), &slot, 1},
    };
    tnr_kind kind = tnr_kind_define(&(tnr_kind_spec){
        .name = "object", .header = {0, TYPE_SHIFT, 8, layouts, 4}, .mobility = TNR_MOVES});
    object *p = holder = new_object(self, kind, PAIR, 2);
    object *text = new_object(self, kind, TEXT, 1);
    object *vector = new_object(self, kind, VECTOR, LONG_VECTOR);
    TNR_STORE(self, p->slots[0], text);
    TNR_STORE(self, p->slots[1], vector);
    TNR_STORE(self, vector->slots[LONG_VECTOR - 1], make_list(self, 6));
    text->slots[0] = vector;
    first_address = disguise(vector);
}

static void check_objects(tnr_thread *self)
{
    (void)self;
    const object *p = holder, *text = p->slots[0], *vector = p->slots[1];
    require(is_list(vector->slots[LONG_VECTOR - 1], 6));
    require(disguise(text->slots[0]) == first_address);
}

TEST(a_header_chooses_the_layout)
{
    exercise(make_objects, check_objects);
}

static void make_ambiguous(tnr_thread *self)
{
    uintptr_t *words = holder = tnr_alloc_sized(self, TNR_WORDS, 4 * sizeof *words);
    node *list = make_list(self, 7);
    first_address = disguise(list);
    words[0] = 12345;
    TNR_STORE(self, words[1], (uintptr_t)&list->value + 3);
    roots[0] = list;
    words[2] = (uintptr_t)list + 20 * KB; /* a free cell */
    for (int i = 0; i < 16; i++)          /* so that ambiguous cells are a small share */
        tnr_alloc_sized(self, TNR_BYTES, 32 * KB);
}

static void check_ambiguous(tnr_thread *self)
{
    (void)self;
    const uintptr_t *words = holder;
    const node *list = tnr_object_start((void *)words[1]);
    require(disguise(list) == first_address && is_list(list, 7));
    require(!roots[0] || roots[0] == list);
    if (tnr_get_statistics().full_collections)
        roots[0] = NULL;
}

TEST(an_ambiguous_word_pins_its_object_against_exact_references)
{
    exercise(make_ambiguous, check_ambiguous);
}

static void make_ambiguous_cycle(tnr_thread *self)
{
    void **a = tnr_alloc_sized(self, TNR_WORDS, MB), **b = tnr_alloc_sized(self, TNR_WORDS, MB);
    TNR_STORE(self, a[0], b);
    TNR_STORE(self, b[0], a);
    TNR_STORE(self, b[1], make_list(self, 1000));
}

TEST(dead_ambiguous_cells_keep_nothing_alive)
{
    elsewhere(make_ambiguous_cycle);
    collect(TNR_COLLECT_COMPACT);
    assert_int_equal(tnr_get_statistics().live_bytes, 0);
}

typedef struct {
    node *inside;
    node **outside;
} with_callback;

static node *outside_slot;

static void trace_both(tnr_visitor *visitor, void *cell, size_t size, void *data)
{
    with_callback *w = cell;
    require(size >= sizeof *w && data == &outside_slot);
    tnr_visit(visitor, &w->inside);
    if (w->outside)
        tnr_visit(visitor, w->outside);
}

static bool callback_is_pure;

static void make_with_callback(tnr_thread *self)
{
    tnr_kind kind = tnr_kind_define(&(tnr_kind_spec){.name = "with_callback",
                                                     .layout.size = sizeof(with_callback),
                                                     .trace = trace_both,
                                                     .trace_data = &outside_slot,
                                                     .trace_is_pure = callback_is_pure});
    with_callback *w = holder = tnr_alloc(self, kind);
    TNR_STORE(self, w->inside, make_list(self, 8));
    outside_slot = NULL;
    w->outside = callback_is_pure ? NULL : &outside_slot;
}

static void check_with_callback(tnr_thread *self)
{
    with_callback *w = holder;
    require(is_list(w->inside, 8) && (!outside_slot || is_list(outside_slot, 9)));
    TNR_STORE(self, w->inside, make_list(self, 8));
    if (w->outside)
        outside_slot = make_list(self, 9); /* with no barrier */
}

static void exercise_callback(bool pure)
{
    callback_is_pure = pure;
    exercise(make_with_callback, check_with_callback);
    for (int round = 0; round < 3; round++) {
        collect(TNR_COLLECT_MINOR);
        make_garbage(main_thread, MB);
        elsewhere(check_with_callback);
    }
}

TEST(a_pure_callback_is_found_by_its_cards)
{
    exercise_callback(true);
}

TEST(an_impure_callback_runs_in_every_collection)
{
    exercise_callback(false);
}

static tnr_value reference_tags[2], immediate_tag;
static tnr_value address_mask;

static void make_tagged(tnr_thread *self)
{
    tnr_value *values = holder = tnr_alloc_sized(self, TNR_VALUES, 3 * sizeof *values);
    node *list = make_list(self, 3);
    first_address = disguise(list);
    TNR_STORE(self, values[0], (tnr_value)list | reference_tags[0]);
    TNR_STORE(self, values[1], (tnr_value)make_list(self, 4) | reference_tags[1]);
    values[2] = (tnr_value)list | immediate_tag;
}

static void check_tagged(tnr_thread *self)
{
    (void)self;
    const tnr_value *values = holder;
    for (long i = 0; i < 2; i++) {
        require((values[i] & ~address_mask) == reference_tags[i]);
        require(is_list((node *)(values[i] & address_mask), 3 + i));
    }
    require(values[2] == (~first_address | immediate_tag));
}

static void exercise_tagging(tnr_tagging tagging, tnr_value a, tnr_value b, tnr_value immediate)
{
    reference_tags[0] = a;
    reference_tags[1] = b;
    immediate_tag = immediate;
    address_mask = tagging.address_mask;
    start_with((tnr_options){.tagging = tagging});
    exercise(make_tagged, check_tagged);
    shut_down(NULL);
}

TEST(low_tags_are_kept_and_immediates_left)
{
    exercise_tagging(tnr_low_tags(1, 1 << 1), 1, 1, 0);
    exercise_tagging(tnr_low_tags(2, 1 << 0), 0, 0, 1);
    exercise_tagging(tnr_low_tags(3, 1 << 1 | 1 << 6), 1, 6, 7);
    exercise_tagging(tnr_low_tags(4, 1 << 3 | 1 << 7 | 1 << 11 | 1 << 15), 3, 15, 9);
}

TEST(nan_boxes_are_kept_and_doubles_left)
{
    const tnr_value boxed = (tnr_value)0xfffc << 48;
    exercise_tagging(tnr_nan_boxing(boxed, boxed, 48), boxed, boxed | (tnr_value)3 << 48,
                     (tnr_value)0x4009 << 48);
    exercise_tagging(tnr_nan_boxing((tnr_value)0xffff << 48, 0, 48), 0, 0, (tnr_value)2 << 48);
}

static void make_interior(tnr_thread *self)
{
    char **slots = holder = tnr_alloc_sized(self, TNR_POINTERS, 3 * sizeof *slots);
    TNR_STORE(self, slots[0], (char *)&make_list(self, 3)->value);
    char *large = tnr_alloc_sized(self, TNR_BYTES, MB);
    large[MB - 1] = 'z';
    TNR_STORE(self, slots[1], large + MB - 1);
    TNR_STORE(self, slots[2], (char *)&first_address);
}

static void check_interior(tnr_thread *self)
{
    char **slots = holder;
    require(is_list((node *)(void *)(slots[0] - offsetof(node, value)), 3));
    memset(tnr_alloc_sized(self, TNR_BYTES, MB), 1, MB);
    require(*slots[1] == 'z' && slots[2] == (char *)&first_address);
    require(tnr_kind_of(slots[1]) == TNR_BYTES && tnr_object_size(slots[1]) == MB);
    require(tnr_kind_of(slots[2]) == 0 && !tnr_object_start(slots[2]));
}

TEST(a_reference_may_point_inside_its_object_or_outside_the_heap)
{
    exercise(make_interior, check_interior);
}

static void refuse(tnr_kind_spec spec, const char *cause)
{
    spec.name = "culprit";
    assert_int_equal(tnr_kind_define(&spec), 0);
    assert_error(TNR_INVALID, "culprit");
    assert_error(TNR_INVALID, cause);
}

TEST(a_bad_description_is_refused_with_its_cause)
{
    const tnr_field fields[] = {{0, 16, TNR_POINTER}, {8, 8, TNR_VALUE}, {4, 8, TNR_POINTER}};
    const tnr_layout with_slots = {.size = 16, .fields = fields, .field_count = 1};
    refuse((tnr_kind_spec){0}, "no size");
    refuse((tnr_kind_spec){.layout = {.size = 8, fields, 1}}, "past the end");
    refuse((tnr_kind_spec){.layout = {.size = 16, fields, 2}}, "overlaps");
    refuse((tnr_kind_spec){.layout = {.size = 16, fields + 2, 1}}, "aligned");
    refuse((tnr_kind_spec){.layout = {.size = 16, NULL, 1}}, "null");
    refuse((tnr_kind_spec){.layout = {4, NULL, 0, 16, fields, 1}}, "whole word");
    refuse((tnr_kind_spec){.layout.size = SIZE_MAX}, "at most");
    refuse((tnr_kind_spec){.layout.size = 8, .alignment = 24}, "alignment");
    refuse((tnr_kind_spec){.layout = with_slots, .trace = trace_both}, "only one");
    refuse((tnr_kind_spec){.header = {0, 0, 8, &with_slots, 1}}, "not written yet");
    refuse((tnr_kind_spec){.header = {0, 60, 8, &with_slots, 1}}, "inside one word");
}

TEST(kinds_can_be_defined_up_to_the_limit)
{
    tnr_kind last = 0;
    for (tnr_kind kind; (kind = TNR_KIND(node, next)); last = kind)
        if (kind % 1000 == 0)
            roots[0] = TNR_NEW(main_thread, kind, node, roots[0], (long)kind / 1000 - 1);
    assert_int_equal(last, 65535);
    assert_error(TNR_INVALID, "above 65535");
    assert_int_equal(tnr_kind_of(tnr_alloc(main_thread, last)), last);
    collect(TNR_COLLECT_COMPACT);
    assert_true(is_list(roots[0], 65));
}

RUN_TESTS(WITH_RUNTIME(a_struct_has_its_fields_updated_and_its_raw_words_left),
          WITH_OPTIONS(a_tail_repeats_to_the_end_at_every_size),
          WITH_RUNTIME(a_header_chooses_the_layout),
          WITH_RUNTIME(an_ambiguous_word_pins_its_object_against_exact_references),
          WITH_RUNTIME(dead_ambiguous_cells_keep_nothing_alive),
          WITH_RUNTIME(a_pure_callback_is_found_by_its_cards),
          WITH_RUNTIME(an_impure_callback_runs_in_every_collection),
          WITH_OPTIONS(low_tags_are_kept_and_immediates_left),
          WITH_OPTIONS(nan_boxes_are_kept_and_doubles_left),
          WITH_RUNTIME(a_reference_may_point_inside_its_object_or_outside_the_heap),
          WITH_RUNTIME(a_bad_description_is_refused_with_its_cause),
          WITH_RUNTIME(kinds_can_be_defined_up_to_the_limit))
