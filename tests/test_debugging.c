/* Stress mode and the verifier. */
#include <signal.h>
#include <string.h>

#include "support.h"

static node *unregistered;

static void miss_barrier(tnr_thread *self)
{
    roots[0] = new_node(self, NULL, 1);
    collect(TNR_COLLECT_MINOR);
    roots[0]->next = new_node(self, NULL, 0);
}

TEST(the_verifier_names_a_missed_barrier)
{
    miss_barrier(main_thread);
    assert_fails(tnr_verify(main_thread), TNR_CORRUPT, "missed barrier: offset 0 of the old node");
    assert_error(TNR_CORRUPT, "a young node");
    TNR_STORE(main_thread, roots[0]->next, roots[0]->next);
}

static void forget_root(tnr_thread *self)
{
    unregistered = make_list(self, 2);
}

TEST(stress_poisons_a_forgotten_object_and_the_verifier_names_its_holder)
{
    start_with((tnr_options){.stress = 5});
    elsewhere(forget_root);
    make_garbage(main_thread, 20 * sizeof(node));
    assert_int_equal(collection_count(), 4);
    assert_int_equal((unsigned long)unregistered->value, 0xdbdbdbdbdbdbdbdb);

    roots[0] = unregistered;
    assert_fails(tnr_verify(main_thread), TNR_CORRUPT, "bad reference: the root at");
    assert_error(TNR_CORRUPT, "a node that has been freed or moved");
    roots[0] = new_node(main_thread, unregistered->next, 0);
    assert_fails(tnr_verify(main_thread), TNR_CORRUPT, "read from a freed or moved object");
    roots[0]->next = NULL;
}

TEST(the_verifier_names_a_header_with_no_layout)
{
    const tnr_layout layouts[2] = {{.size = 8}, {.size = 40}};
    tnr_kind kind = tnr_kind_define(&(tnr_kind_spec){"thing", .header = {0, 0, 8, layouts, 2}});
    uintptr_t *thing = tnr_alloc(main_thread, kind);
    *thing = 9;
    assert_fails(tnr_verify(main_thread), TNR_CORRUPT, "layout 9, which its kind does not have");
    *thing = 1;
    assert_fails(tnr_verify(main_thread), TNR_CORRUPT, "larger than the object");
    *thing = 0;
}

static void collect_after_missing_barrier(void)
{
    start_with((tnr_options){.verify = true});
    miss_barrier(main_thread);
    collect(TNR_COLLECT_MINOR);
}

TEST(the_verify_option_aborts_with_the_fault)
{
    char message[512];
    assert_int_equal(run_in_child(collect_after_missing_barrier, message, sizeof message),
                     -SIGABRT);
    assert_non_null(strstr(message, "tenure: before a collection: missed barrier"));
}

RUN_TESTS(WITH_RUNTIME(the_verifier_names_a_missed_barrier),
          WITH_OPTIONS(stress_poisons_a_forgotten_object_and_the_verifier_names_its_holder),
          WITH_RUNTIME(the_verifier_names_a_header_with_no_layout),
          WITH_OPTIONS(the_verify_option_aborts_with_the_fault))
