/* What happens between the stops of a concurrent collection. */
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

RUN_TESTS(WITH_RUNTIME(a_dirty_span_with_nothing_old_may_be_freed_during_a_mark),
          WITH_OPTIONS(a_free_cell_before_a_held_object_stays_free))
