/* A client that stores references by plain assignment. test_shadow.c runs it under random mutation.
 */
#include <fcntl.h>
#include <unistd.h>

#include "support.h"

enum {
    SLOTS = 100000
};

static void store_plainly(tnr_thread *self)
{
    node **array = (node **)roots[0];
    for (size_t i = 0; i < SLOTS; i += 7777)
        array[i] = make_list(self, 3);
}

static void check_stores(void)
{
    for (int round = 0; round < 3; round++) {
        elsewhere(store_plainly);
        collect(TNR_COLLECT_MINOR);
        make_garbage(main_thread, MB);
        for (size_t i = 0; i < SLOTS; i += 7777)
            require(is_list(((node **)roots[0])[i], 3));
    }
}

static void start_without_barrier(bool ask_kernel)
{
    start_with((tnr_options){.no_barrier = true, .no_page_tracking = !ask_kernel, .verify = true});
    roots[0] = tnr_alloc_array(main_thread, TNR_POINTERS, 0, SLOTS, sizeof(node *));
    collect(TNR_COLLECT_FULL);
    print_message("the kernel %s stores\n",
                  tnr_get_statistics().tracks_pages ? "reports" : "does not report");
}

TEST(stores_are_found_with_the_kernels_help_and_without)
{
    for (int ask_kernel = 0; ask_kernel < 2; ask_kernel++) {
        start_without_barrier(ask_kernel);
        assert_true(ask_kernel || !tnr_get_statistics().tracks_pages);
        check_stores();
        shut_down(NULL);
    }
}

static _Atomic long traced;

static void count_trace(tnr_visitor *visitor, void *object, size_t size, void *data)
{
    (void)size, (void)data;
    tnr_visit(visitor, object);
    traced++;
}

TEST(only_written_pages_are_scanned_and_the_kernel_may_write_them)
{
    start_with((tnr_options){.no_barrier = true, .nursery = 4 * MB});
    tnr_kind kind = tnr_kind_define(
        &(tnr_kind_spec){.layout.size = sizeof(node), .trace = count_trace, .trace_is_pure = true});
    for (long i = 0; i < SLOTS; i++)
        roots[0] = TNR_NEW(main_thread, kind, node, roots[0], i);
    collect(TNR_COLLECT_FULL);
    collect(TNR_COLLECT_MINOR);
    int zeros = open("/dev/zero", O_RDONLY);
    assert_int_equal(read(zeros, &roots[0]->value, sizeof(long)), sizeof(long));
    close(zeros);
    traced = 0;
    collect(TNR_COLLECT_MINOR);
    if (tnr_get_statistics().tracks_pages)
        assert_in_range(traced, 1, 4096);
    else
        assert_int_equal(traced, SLOTS);
}

TEST(closing_every_descriptor_loses_nothing_and_harms_no_file)
{
    start_without_barrier(true);
    bool tracked = tnr_get_statistics().tracks_pages;
    int reused[4];
    for (int descriptor = 3; descriptor < 64; descriptor++)
        close(descriptor);
    for (size_t i = 0; i < COUNT_OF(reused); i++)
        reused[i] = open("/dev/null", O_RDONLY);
    check_stores();
    assert_int_equal(tnr_get_statistics().tracks_pages, tracked);
    shut_down(NULL);
    for (size_t i = 0; i < COUNT_OF(reused); i++)
        assert_int_equal(close(reused[i]), 0);
}

TEST(the_child_of_a_fork_tracks_its_own_stores)
{
    start_without_barrier(true);
    char output[1000];
    int status = run_in_child(check_stores, output, sizeof output);
    assert_string_equal(output, "");
    assert_int_equal(status, 0);
    check_stores();
}

RUN_TESTS(WITH_OPTIONS(stores_are_found_with_the_kernels_help_and_without),
          WITH_OPTIONS(only_written_pages_are_scanned_and_the_kernel_may_write_them),
          WITH_OPTIONS(closing_every_descriptor_loses_nothing_and_harms_no_file),
          WITH_OPTIONS(the_child_of_a_fork_tracks_its_own_stores))
