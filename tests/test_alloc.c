/* What allocation gives, and how it fails. */
#include <pthread.h>
#include <string.h>

#include "support.h"

TEST(every_size_is_zeroed_aligned_and_not_much_rounded)
{
    for (int round = 0; round < 3; round++) {
        for (size_t size = 0; size < 2 * MB; size += 1 + size / 40) {
            unsigned char *bytes = tnr_alloc_sized(main_thread, TNR_BYTES, size);
            size_t usable = tnr_object_size(bytes);
            assert_int_equal((uintptr_t)bytes % 16, 0);
            assert_in_range(usable, size, size + size / 8 + 16);
            assert_ptr_equal(tnr_object_start(bytes + usable - 1), bytes);
            assert_true(!bytes[0] && memcmp(bytes, bytes + 1, usable - 1) == 0);
            memset(bytes, 0xff, usable);
        }
    }
    assert_true(collection_count() > 0);
}

TEST(zeroed_and_filled_objects_can_share_a_run)
{
    for (size_t i = 0; i < 2 * MB; i++) {
        const node *filled = new_node(main_thread, NULL, -1);
        const node *zeroed =
            i % 1001 ? NULL : tnr_alloc_sized(main_thread, node_kind, sizeof(node));
        assert_true(filled->value == -1 && (!zeroed || zeroed->value == 0));
    }
}

TEST(a_copy_leaves_the_rest_of_its_cell_zero)
{
    char ones[24];
    memset(ones, 1, sizeof ones);
    for (size_t i = 0; i < MB; i++) {
        char *copy = tnr_alloc_copy(main_thread, TNR_BYTES, ones, sizeof ones);
        assert_true(copy[23] == 1 && copy[24] == 0 && copy[31] == 0);
        memset(copy, 2, 32);
    }
}

TEST(a_kind_keeps_its_alignment_when_it_moves)
{
    typedef struct {
        _Alignas(256) long value;
    } aligned;
    tnr_kind kind = TNR_KIND_AS(TNR_MOVES, aligned);
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        roots[i] = tnr_alloc(main_thread, kind);
    collect(TNR_COLLECT_COMPACT);
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        assert_int_equal((uintptr_t)roots[i] % 256, 0);
}

TEST(a_size_that_overflows_is_refused)
{
    assert_null(tnr_alloc_array(main_thread, TNR_POINTERS, 0, SIZE_MAX / 4, 8));
    assert_error(TNR_INVALID, "overflows");
    assert_null(tnr_alloc_array(main_thread, TNR_BYTES, SIZE_MAX - 3, 8, 1));
    assert_error(TNR_INVALID, "overflows");
    assert_null(tnr_alloc_sized(main_thread, TNR_BYTES, PTRDIFF_MAX));
    assert_error(TNR_NO_MEMORY, "allows");
    assert_int_equal(collection_count(), 0);
    assert_false(tnr_is_atomic(main_thread));
}

TEST(a_size_that_the_kind_cannot_have_is_refused)
{
    assert_null(tnr_alloc_sized(main_thread, node_kind, 100));
    assert_error(TNR_INVALID, "node with size 100: it has exactly 16");
}

TEST(an_unknown_kind_is_refused)
{
    make_garbage(main_thread, KB);
    const tnr_kind unknown[] = {0, TNR_POINTER, node_kind + 1, 70000, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        assert_null(tnr_alloc(main_thread, unknown[i]));
        assert_error(TNR_INVALID, "is not a kind");
        assert_null(tnr_alloc_sized(main_thread, unknown[i], 40));
        assert_false(tnr_is_atomic(main_thread));
    }
}

static void *allocate_unattached(void *unused)
{
    require(!tnr_self() && !tnr_alloc(tnr_self(), node_kind));
    assert_error(TNR_NOT_ATTACHED, "not attached");
    require(tnr_collect(tnr_self(), TNR_COLLECT_FULL) == TNR_NOT_ATTACHED);
    require(!tnr_handle_new(tnr_self(), NULL));

    tnr_thread *self;
    assert_ok(tnr_thread_attach(&self));
    require(tnr_alloc(self, node_kind));
    require(tnr_collect(main_thread, TNR_COLLECT_FULL) == TNR_NOT_ATTACHED);
    assert_error(TNR_NOT_ATTACHED, "not this thread's record");
    assert_ok(tnr_thread_detach(self));
    require(!tnr_alloc(self, node_kind));
    assert_error(TNR_NOT_ATTACHED, "not attached");
    return unused;
}

TEST(an_unattached_thread_is_refused)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, allocate_unattached, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

static void fill_heap(tnr_thread *self)
{
    long length = 0;
    for (node *longer; (longer = new_node(self, roots[0], length)); length++)
        roots[0] = longer;
    assert_error(TNR_NO_MEMORY, "out of memory");
    require(is_list(roots[0], length) && (size_t)length * sizeof(node) > 15 * MB);
    require(tnr_get_statistics().heap_bytes <= 16 * MB);
    drop_list(&roots[0]);
}

TEST(a_full_heap_gives_an_error_and_can_be_used_again)
{
    start_with((tnr_options){.max_heap = 16 * MB});
    for (int round = 0; round < 5; round++)
        elsewhere(fill_heap);
}

static void pin_one_in_33(tnr_thread *self)
{
    for (size_t i = 0; i < 40 * MB / sizeof(node); i++) {
        node *n = new_node(self, roots[0], 0);
        require(n);
        if (i % 33 == 0)
            assert_ok(tnr_pin(self, n));
    }
}

TEST(gaps_between_pinned_objects_are_reused)
{
    start_with((tnr_options){.max_heap = 4 * MB});
    elsewhere(pin_one_in_33);
    assert_true(tnr_get_statistics().live_bytes > MB);
}

static void fragment_then_allocate_large(tnr_thread *self)
{
    roots[0] = make_list(self, 14 * MB / sizeof(node));
    for (node *n = roots[0]; n; n = n->next)
        for (int skipped = 0; skipped < 50 && n->next; skipped++)
            TNR_STORE(self, n->next, n->next->next);
    for (size_t i = 1; i < COUNT_OF(roots); i++)
        require((roots[i] = tnr_alloc_sized(self, TNR_BYTES, MB)));
}

TEST(sparse_blocks_are_compacted_before_memory_runs_out)
{
    start_with((tnr_options){.max_heap = 16 * MB});
    elsewhere(fragment_then_allocate_large);
}

static void fill_and_thin(tnr_thread *self)
{
    for (node *longer; (longer = new_node(self, roots[0], 0));)
        roots[0] = longer;
    for (node *n = roots[0]; n; n = n->next)
        for (int skipped = 0; skipped < 32 && n->next; skipped++)
            TNR_STORE(self, n->next, n->next->next);
}

TEST(a_heap_that_was_quite_full_can_be_compacted)
{
    start_with((tnr_options){.max_heap = 32 * MB});
    elsewhere(fill_and_thin);
    for (size_t i = 1; i < COUNT_OF(roots); i++)
        assert_non_null(roots[i] = tnr_alloc_sized(main_thread, TNR_BYTES, MB));
}

static void *allocate_garbage(tnr_thread *self, void *unused)
{
    for (int i = 0; i < 100000; i++)
        require(tnr_alloc_sized(self, TNR_BYTES, 4 * KB));
    return unused;
}

TEST(threads_that_race_for_a_small_heap_do_not_run_out)
{
    start_with((tnr_options){.max_heap = 2 * MB});
    tnr_thread *threads[8];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = spawn(allocate_garbage, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join(threads[i]);
}

TEST(allocating_only_inside_sections_still_collects)
{
    start_with((tnr_options){.max_heap = 32 * MB});
    for (int i = 0; i < 100000; i++) {
        tnr_atomic_begin(main_thread);
        assert_non_null(tnr_alloc_sized(main_thread, TNR_BYTES, KB));
        tnr_atomic_end(main_thread);
    }
}

TEST(many_kinds_with_few_objects_do_not_make_collections_full)
{
    for (int i = 0; i < 2000; i++)
        roots[0] = TNR_NEW(main_thread, TNR_KIND(node, next), node, roots[0], i);
    make_garbage(main_thread, 100 * MB);
    uint64_t before = tnr_get_statistics().full_collections;
    make_garbage(main_thread, 400 * MB);
    assert_true(tnr_get_statistics().full_collections < before + 20);
    assert_true(is_list(roots[0], 2000));
}

RUN_TESTS(WITH_OPTIONS(a_heap_that_was_quite_full_can_be_compacted),
          WITH_OPTIONS(threads_that_race_for_a_small_heap_do_not_run_out),
          WITH_OPTIONS(allocating_only_inside_sections_still_collects),
          WITH_RUNTIME(many_kinds_with_few_objects_do_not_make_collections_full),
          WITH_RUNTIME(every_size_is_zeroed_aligned_and_not_much_rounded),
          WITH_RUNTIME(zeroed_and_filled_objects_can_share_a_run),
          WITH_RUNTIME(a_copy_leaves_the_rest_of_its_cell_zero),
          WITH_RUNTIME(a_kind_keeps_its_alignment_when_it_moves),
          WITH_RUNTIME(a_size_that_overflows_is_refused),
          WITH_RUNTIME(a_size_that_the_kind_cannot_have_is_refused),
          WITH_RUNTIME(an_unknown_kind_is_refused), WITH_RUNTIME(an_unattached_thread_is_refused),
          WITH_OPTIONS(a_full_heap_gives_an_error_and_can_be_used_again),
          WITH_OPTIONS(gaps_between_pinned_objects_are_reused),
          WITH_OPTIONS(sparse_blocks_are_compacted_before_memory_runs_out))
