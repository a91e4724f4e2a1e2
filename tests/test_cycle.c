/* What happens between the stops of a concurrent collection. */
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static node *volatile past_the_end;

static void allocate_and_keep_the_end(tnr_thread *self)
{
    past_the_end = new_node(self, NULL, 0) + 1;
}

static void collect_holding_the_end(tnr_thread *self)
{
    node *volatile end = past_the_end;
    assert_ok(tnr_collect(self, TNR_COLLECT_MINOR));
    (void)end;
}

static void begin_a_mark_and_store_into_garbage(tnr_thread *self)
{
    assert_ok(tnr_collect(self, TNR_COLLECT_CONCURRENT));
    node *n = new_node(self, NULL, 0);
    TNR_STORE(self, n->next, n);
}

TEST(a_dirty_span_with_nothing_old_may_be_freed_during_a_mark)
{
    for (int round = 0; round < 100; round++) {
        elsewhere(allocate_and_keep_the_end);
        elsewhere(collect_holding_the_end);
        elsewhere(begin_a_mark_and_store_into_garbage);
        collect(TNR_COLLECT_MINOR);
        collect(TNR_COLLECT_MINOR);
        collect(TNR_COLLECT_FULL);
        assert_int_equal(tnr_get_statistics().live_bytes, 0);
    }
}

static void allocate_dead_then_live(tnr_thread *self)
{
    node *dead = new_node(self, NULL, 0);
    roots[0] = new_node(self, NULL, 1);
    require(roots[0] == dead + 1);
    TNR_STORE(self, dead->next, (node *)tnr_alloc_sized(self, TNR_BYTES, MB));
}

TEST(a_free_cell_before_a_held_object_stays_free)
{
    start_with((tnr_options){.never_move = true});
    elsewhere(allocate_dead_then_live);
    collect(TNR_COLLECT_MINOR);
    node *volatile held = roots[0];
    collect(TNR_COLLECT_CONCURRENT);
    make_garbage(main_thread, 4 * sizeof(node));
    assert_ok(tnr_verify(main_thread));
    assert_int_equal(held->value, 1);
}

enum {
    SLOTS = 1 << 20
};

static node **slots(void)
{
    return (node **)roots[1];
}

static void start_with_old_array(tnr_options options)
{
    start_with(options);
    roots[1] = tnr_alloc_sized(main_thread, TNR_POINTERS, SLOTS * sizeof(node *));
    for (long i = 0; i < SLOTS; i++)
        TNR_STORE(main_thread, slots()[i], new_node(main_thread, NULL, i));
    collect(TNR_COLLECT_FULL);
}

static void check_slots(void)
{
    for (long i = 0; i < SLOTS; i++)
        require(slots()[i]->value == i);
}

static void replace_at_random(tnr_thread *self, uint64_t *random, long count)
{
    while (count-- > 0) {
        long i = (long)(next_random(random) % SLOTS);
        TNR_STORE(self, slots()[i], new_node(self, NULL, i));
    }
}

TEST(scattered_stores_are_remembered_past_the_end_of_the_log)
{
    start_with_old_array((tnr_options){.nursery = 8 * MB, .min_heap = 200 * MB});
    uint64_t random = test_seed();
    for (long count = 100; count <= 400000; count *= 4) {
        replace_at_random(main_thread, &random, count);
        assert_ok(tnr_verify(main_thread));
        collect(TNR_COLLECT_MINOR);
        make_garbage(main_thread, 8 * MB);
        check_slots();
    }
}

/* Only the store says that the node has gone from a slot that the mark has yet to scan to one that
 * it may have scanned. */
TEST(a_mark_follows_old_objects_that_scattered_stores_move)
{
    start_with_old_array((tnr_options){.verify = true});
    uint64_t random = test_seed();
    for (int round = 0; round < 4; round++) {
        collect(TNR_COLLECT_CONCURRENT);
        for (int step = 0; step < 3000; step++) {
            node **a = &slots()[next_random(&random) % SLOTS];
            node **b = &slots()[next_random(&random) % SLOTS], *held = *a;
            TNR_STORE(main_thread, *a, *b);
            TNR_STORE(main_thread, *b, held);
            assert_ok(step % 30 ? TNR_OK
                                : tnr_sleep_until(main_thread, tnr_after(TNR_MICROSECOND)));
        }
        collect_to_the_end(TNR_COLLECT_CONCURRENT);
    }
    assert_true(tnr_get_statistics().concurrent_collections >= 4);
}

static atomic_bool enough;

static void *replace_until_enough(tnr_thread *self, void *seed)
{
    for (uint64_t random = (uintptr_t)seed | 1; !enough;)
        replace_at_random(self, &random, 1000);
    return NULL;
}

static void while_threads_replace(void (*function)(void))
{
    tnr_thread *threads[6];
    uint64_t seed = test_seed();
    enough = false;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = spawn(replace_until_enough, (void *)(uintptr_t)next_random(&seed));
    function();
    enough = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join(threads[i]);
    check_slots();
}

static void await_cycles(void)
{
    uint64_t before = tnr_get_statistics().concurrent_collections;
    while (tnr_get_statistics().concurrent_collections < before + 8) {
        assert_ok(tnr_sleep_until(main_thread, tnr_after(TNR_MILLISECOND)));
        require(tnr_get_statistics().heap_bytes < 400 * MB);
    }
}

TEST(marks_end_however_many_threads_change_the_heap)
{
    start_with_old_array((tnr_options){.pause_us = 20});
    while_threads_replace(await_cycles);
}

static void fork_and_finish_the_mark(void)
{
    for (int round = 0; round < 10; round++) {
        collect(TNR_COLLECT_CONCURRENT);
        pid_t child = fork();
        if (!child) {
            collect(TNR_COLLECT_MINOR); /* which starts the child's own marker */
            collect_to_the_end(TNR_COLLECT_CONCURRENT);
            check_slots();
            assert_ok(tnr_verify(main_thread));
            _exit(0);
        }
        int status = -1;
        while (waitpid(child, &status, WNOHANG) != child)
            assert_ok(tnr_sleep_until(main_thread, tnr_after(TNR_MILLISECOND)));
        require(status == 0);
    }
}

TEST(a_child_can_finish_a_mark_that_its_parent_began)
{
    start_with_old_array((tnr_options){.pause_us = 20});
    while_threads_replace(fork_and_finish_the_mark);
}

static void count_pauses_that_promote_all(const tnr_event *event, void *count)
{
    static uint64_t before;
    uint64_t live = tnr_get_statistics().live_bytes;
    *(int *)count += event->type == TNR_PAUSE_ENDS && live > before + 7 * MB && before;
    before = live;
}

static void make_dead_array(tnr_thread *self)
{
    require(tnr_alloc_sized(self, TNR_POINTERS, 8 * MB));
}

static void keep_the_end_of_a_dead_node(tnr_thread *self)
{
    roots[0] = new_node(self, NULL, 0);
    past_the_end = new_node(self, NULL, 42) + 1;
}

TEST(a_large_new_array_is_not_scanned_in_a_pause_and_held_bytes_stay_meanwhile)
{
    static int promotions;
    start_with_old_array((tnr_options){.pause_us = 20, .never_move = true, .min_heap = 200 * MB});
    assert_ok(tnr_set_event_callback(main_thread, count_pauses_that_promote_all, &promotions));
    elsewhere(keep_the_end_of_a_dead_node);
    node *volatile end = past_the_end;
    collect(TNR_COLLECT_MINOR);
    for (int round = 0; round < 4; round++) {
        make_garbage(main_thread, 4 * sizeof(node));
        elsewhere(make_dead_array);
        elsewhere(make_dead_array);
    }
    assert_true(promotions > 0);
    assert_int_equal(end[-1].value, 42);
}

TEST(foreign_memory_alone_drives_concurrent_collections)
{
    start_with_old_array((tnr_options){.pause_us = 20, .min_heap = 60 * MB});
    uint64_t before = tnr_get_statistics().concurrent_collections;
    size_t counted = 0;
    for (; tnr_get_statistics().concurrent_collections == before; counted += 64 * KB)
        assert_ok(tnr_add_foreign_bytes(main_thread, 64 * KB));
    assert_in_range(counted, 10 * MB, 200 * MB);
}

RUN_TESTS(WITH_OPTIONS(scattered_stores_are_remembered_past_the_end_of_the_log),
          WITH_OPTIONS(a_mark_follows_old_objects_that_scattered_stores_move),
          WITH_OPTIONS(marks_end_however_many_threads_change_the_heap),
          WITH_OPTIONS(a_child_can_finish_a_mark_that_its_parent_began),
          WITH_OPTIONS(a_large_new_array_is_not_scanned_in_a_pause_and_held_bytes_stay_meanwhile),
          WITH_OPTIONS(foreign_memory_alone_drives_concurrent_collections),
          WITH_RUNTIME(a_dirty_span_with_nothing_old_may_be_freed_during_a_mark),
          WITH_OPTIONS(a_free_cell_before_a_held_object_stays_free))
