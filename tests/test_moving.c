/* What moves, what stays, and what is freed. */
#include <stdio.h>

#include "support.h"

static uintptr_t addresses[COUNT_OF(roots)];

static void note_addresses(tnr_thread *self)
{
    (void)self;
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        addresses[i] = disguise(roots[i]);
}

/* Bit i is set if roots[i] has moved in a collection. */
static unsigned moved_by(tnr_collection collection)
{
    uintptr_t before[COUNT_OF(roots)];
    elsewhere(note_addresses);
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        before[i] = addresses[i];
    collect(collection);
    elsewhere(note_addresses);
    unsigned moved = 0;
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        moved |= (unsigned)(before[i] != addresses[i]) << i;
    return moved;
}

static void make_neighbours(tnr_thread *self)
{
    for (long i = 0; i < 4; i++)
        roots[i] = new_node(self, NULL, i);
}

TEST(survivors_of_a_minor_collection_are_copied_once)
{
    elsewhere(make_neighbours);
    assert_int_equal(moved_by(TNR_COLLECT_MINOR), 0xf);
    assert_int_equal(moved_by(TNR_COLLECT_MINOR), 0);
    assert_int_equal(moved_by(TNR_COLLECT_COMPACT), 0xf);
    assert_int_equal(roots[3]->value, 3);
}

TEST(a_word_on_the_stack_pins_one_object)
{
    elsewhere(make_neighbours);
    const long *interior = &roots[2]->value;
    assert_int_equal(moved_by(TNR_COLLECT_COMPACT) & 0xd, 0x9);
    assert_int_equal(*interior, 2);
}

static void make_each_mobility(tnr_thread *self)
{
    typedef struct {
        node *next;
        char text[40];
    } with_text;
    typedef struct {
        node *children[2];
    } with_array;
    typedef struct {
        long length;
        long items[];
    } with_tail;
    roots[0] = tnr_alloc(self, node_kind);
    roots[1] = tnr_alloc(self, TNR_KIND_AS(TNR_MOVES, with_text, next));
    roots[2] = tnr_alloc_sized(self, TNR_ARRAY_KIND_AS(TNR_MOVES, with_tail, items, TNR_RAW), 64);
    roots[3] = tnr_alloc(self, TNR_KIND_AS(TNR_NEVER_MOVES, node, next));
    roots[4] = tnr_alloc(self, TNR_KIND(with_text, next));
    roots[5] = tnr_alloc(self, TNR_KIND(with_array, children));
    roots[6] = tnr_alloc_sized(self, TNR_ARRAY_KIND(with_tail, items, TNR_RAW), 64);
    roots[7] = tnr_alloc_sized(self, TNR_BYTES, 64);
}

TEST(what_c_can_index_stays_unless_its_kind_says_otherwise)
{
    elsewhere(make_each_mobility);
    assert_int_equal(moved_by(TNR_COLLECT_MINOR), 0x7);
    assert_int_equal(moved_by(TNR_COLLECT_COMPACT), 0x7);
}

TEST(a_whole_heap_can_stay)
{
    start_with((tnr_options){.never_move = true});
    elsewhere(make_each_mobility);
    assert_int_equal(moved_by(TNR_COLLECT_COMPACT), 0);
}

enum {
    ITEMS = 64
};

typedef struct {
    long length;
    long items[];
} vector;

static tnr_kind vector_kind;
static long sum;

static void make_vector(tnr_thread *self)
{
    vector *v = TNR_NEW_ARRAY(self, vector_kind, vector, items, ITEMS);
    for (long i = 0; i < ITEMS; i++)
        TNR_AT(v->items, i) = i;
    roots[0] = (node *)v;
}

static NOINLINE void add_and_collect(long value)
{
    sum += value;
    collect(TNR_COLLECT_COMPACT);
}

/* gcc keeps only items - 8 * low here. */
static NOINLINE void sum_plainly(long low, long high)
{
    const long *items = ((vector *)roots[0])->items;
    for (long i = low; i < high; i++)
        add_and_collect(items[i - low] + i);
}

static NOINLINE void sum_by_accessor(long low, long high)
{
    const long *items = ((vector *)roots[0])->items;
    for (long i = low; i < high; i++)
        add_and_collect(TNR_AT(items, i - low) + i);
}

TEST(a_pointer_derived_by_the_optimiser_stays_valid)
{
    start_with((tnr_options){.stress = UINT32_MAX}); /* for its poison */
    volatile long low = 1000000;
    for (int moves = 0; moves < 2; moves++) {
        vector_kind =
            TNR_ARRAY_KIND_AS(moves ? TNR_MOVES : TNR_MOVES_IF_PLAIN, vector, items, TNR_RAW);
        elsewhere(make_vector);
        sum = 0;
        (moves ? sum_by_accessor : sum_plainly)(low, low + ITEMS);
        assert_int_equal(sum, ITEMS * (ITEMS - 1 + low));
    }
}

static void make_ends(tnr_thread *self)
{
    node **array = tnr_alloc_sized(self, TNR_POINTERS, 2 * sizeof(node *));
    TNR_STORE(self, array[1], make_list(self, 3));
    addresses[0] = disguise(array + 2);
    addresses[1] = disguise(new_node(self, make_list(self, 100000), 42) + 1);
}

TEST(a_pointer_one_past_the_end_keeps_an_array_and_the_bytes_of_a_struct)
{
    start_with((tnr_options){.stress = UINT32_MAX, .nursery = 8 * MB});
    elsewhere(make_ends);
    node **volatile array_end = (node **)~addresses[0];
    node *volatile struct_end = (node *)~addresses[1];
    for (int round = 0; round < 10; round++) {
        collect(round % 2 ? TNR_COLLECT_MINOR : TNR_COLLECT_COMPACT);
        assert_true(tnr_get_statistics().live_bytes < KB);
        make_garbage(main_thread, 64 * KB);
    }
    assert_true(is_list(array_end[-1], 3));
    assert_int_equal(struct_end[-1].value, 42);
}

static void make_doomed_pair(tnr_thread *self)
{
    roots[0] = new_node(self, NULL, 0); /* keeps the span */
    assert_ok(tnr_pin(self, roots[0]));
    make_garbage(self, KB);
    addresses[0] = disguise(new_node(self, tnr_alloc_sized(self, TNR_BYTES, MB), 1));
}

static void allocate_a_little(tnr_thread *self)
{
    make_garbage(self, 64);
}

TEST(a_stale_word_does_not_revive_a_freed_cell)
{
    elsewhere(make_doomed_pair);
    collect(TNR_COLLECT_FULL);
    const void *volatile stale = (char *)~addresses[0] + 1;
    elsewhere(allocate_a_little);
    collect(TNR_COLLECT_FULL);
    assert_int_equal(tnr_get_statistics().live_bytes, sizeof(node));
    assert_non_null(stale);
}

static void make_sparse(tnr_thread *self)
{
    roots[0] = make_list(self, 100 * MB / sizeof(node));
    collect(TNR_COLLECT_FULL);
    for (node *n = roots[0]; n; n = n->next)
        for (int skipped = 0; skipped < 99 && n->next; skipped++)
            TNR_STORE(self, n->next, n->next->next);
}

TEST(a_sparse_heap_is_compacted_and_its_memory_released)
{
    elsewhere(make_sparse);
    size_t before = resident_bytes();
    collect(TNR_COLLECT_FULL);
    assert_true(tnr_get_statistics().heap_bytes < 2 * MB);
    assert_true(resident_bytes() < before - 80 * MB);
    assert_int_equal(roots[0]->next->value, roots[0]->value - 100);
}

TEST(garbage_does_not_grow_the_heap)
{
    for (int round = 0; round < 200; round++) {
        roots[round % 2] = make_list(main_thread, MB / sizeof(node));
        assert_non_null(tnr_alloc_sized(main_thread, TNR_POINTERS, MB / 2));
        assert_true(tnr_get_statistics().heap_bytes < 32 * MB);
    }
    assert_true(tnr_get_statistics().full_collections > 0);
}

static size_t count_mappings(void)
{
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

TEST(releasing_every_other_block_makes_no_mappings)
{
    enum {
        BLOCKS = 4000
    };
    void **blocks = tnr_alloc_sized(main_thread, TNR_POINTERS, BLOCKS * sizeof *blocks);
    for (size_t i = 0; i < BLOCKS; i++)
        TNR_STORE(main_thread, blocks[i], tnr_alloc_sized(main_thread, TNR_BYTES, 32 * KB));
    size_t mappings = count_mappings(), resident = resident_bytes();
    for (size_t i = 0; i < BLOCKS; i += 2)
        blocks[i] = NULL;
    collect(TNR_COLLECT_COMPACT);
    assert_true(resident_bytes() < resident - BLOCKS * 15 * KB);
    assert_true(count_mappings() < mappings + 10);
    tnr_keep_alive(blocks);
}

RUN_TESTS(WITH_RUNTIME(survivors_of_a_minor_collection_are_copied_once),
          WITH_RUNTIME(a_word_on_the_stack_pins_one_object),
          WITH_RUNTIME(what_c_can_index_stays_unless_its_kind_says_otherwise),
          WITH_OPTIONS(a_whole_heap_can_stay),
          WITH_OPTIONS(a_pointer_derived_by_the_optimiser_stays_valid),
          WITH_OPTIONS(a_pointer_one_past_the_end_keeps_an_array_and_the_bytes_of_a_struct),
          WITH_RUNTIME(a_stale_word_does_not_revive_a_freed_cell),
          WITH_RUNTIME(a_sparse_heap_is_compacted_and_its_memory_released),
          WITH_RUNTIME(garbage_does_not_grow_the_heap),
          WITH_RUNTIME(releasing_every_other_block_makes_no_mappings))
