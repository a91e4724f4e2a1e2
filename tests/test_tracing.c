/* Very long, very wide and shared traces. */
#include <sys/mman.h>

#include "support.h"

enum {
    MANY = 50 * 1000 * 1000
};

static void on_smallest_stack(tnr_function *function)
{
    tnr_thread *thread;
    assert_ok(tnr_thread_spawn(main_thread, &(tnr_thread_options){.stack_size = 4 * KB}, function,
                               NULL, &thread));
    join(thread);
}

static void *trace_long_list(tnr_thread *self, void *unused)
{
    roots[0] = make_list(self, MANY);
    collect(TNR_COLLECT_FULL);
    require(tnr_get_statistics().live_bytes == MANY * sizeof(node) && is_list(roots[0], MANY));
    roots[0] = NULL;
    return unused;
}

TEST(a_list_of_50_million_cells_needs_no_stack)
{
    on_smallest_stack(trace_long_list);
    collect(TNR_COLLECT_FULL);
}

static void *trace_wide_array(tnr_thread *self, void *unused)
{
    node **array = tnr_alloc_array(self, TNR_POINTERS, 0, MANY, sizeof(node *));
    for (long i = 0; i < MANY; i++)
        TNR_STORE(self, array[i], new_node(self, NULL, i));
    size_t resident = resident_bytes();
    collect(TNR_COLLECT_FULL);
    require(resident_bytes() < resident + resident / 4);
    require(tnr_get_statistics().live_bytes == MANY * (sizeof(node) + sizeof(node *)));
    for (long i = 0; i < MANY; i++)
        require(array[i]->value == i);
    return unused;
}

TEST(an_array_of_50_million_references_needs_no_stack)
{
    on_smallest_stack(trace_wide_array);
    collect(TNR_COLLECT_FULL);
}

typedef struct vertex {
    struct vertex *a, *b;
    long number;
} vertex;

static size_t vertex_count;

/* Every vertex has two parents, so that tracers race for it. */
static void make_graph(tnr_thread *self)
{
    tnr_kind kind = TNR_KIND(vertex, a, b);
    vertex **all = tnr_alloc_array(self, TNR_POINTERS, 0, vertex_count, sizeof(vertex *));
    for (size_t i = 0; i < vertex_count; i++)
        TNR_STORE(self, all[i], TNR_NEW(self, kind, vertex, .number = (long)i));
    for (size_t i = 0; i < vertex_count; i++) {
        TNR_STORE(self, all[i]->a, all[2 * i % vertex_count]);
        TNR_STORE(self, all[i]->b, all[(2 * i + 1) % vertex_count]);
    }
    roots[0] = (node *)all[0];
}

static void check_graph(tnr_thread *self)
{
    (void)self;
    for (size_t number = 0; number < vertex_count; number += 7) {
        const vertex *v = (vertex *)roots[0];
        for (size_t bit = vertex_count / 2; bit; bit /= 2)
            v = number & bit ? v->b : v->a;
        require(v->number == (long)number);
    }
}

TEST(any_number_of_tracers_find_each_object_once)
{
    static const size_t tracer_counts[] = {1, 2, 32}, sizes[] = {2, 1 << 19};
    for (size_t i = 0; i < COUNT_OF(tracer_counts) * COUNT_OF(sizes); i++) {
        start_with((tnr_options){.tracers = tracer_counts[i / 2]});
        vertex_count = sizes[i % 2];
        elsewhere(make_graph);
        for (int round = 0; round < 8; round++) {
            collect(round % 4 ? TNR_COLLECT_COMPACT : TNR_COLLECT_FULL);
            assert_int_equal(tnr_get_statistics().live_bytes, vertex_count * sizeof(vertex));
        }
        elsewhere(check_graph);
        bool can_be_helped = tracer_counts[i / 2] > 1 && vertex_count > 2;
        assert_int_equal(tnr_get_statistics().helped_traces > 0, can_be_helped);
        shut_down(NULL);
    }
}

static atomic_bool refuse_memory;
static atomic_int refusals;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    refusals += refuse_memory;
    return refuse_memory ? MAP_FAILED : __real_mmap(address, size, protection, flags, file, offset);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void make_graph_and_trace_without_memory(tnr_thread *self)
{
    make_graph(self);
    refuse_memory = true;
    collect(TNR_COLLECT_MINOR);
    collect(TNR_COLLECT_COMPACT);
    refuse_memory = false;
}

TEST(a_trace_with_no_memory_for_its_work_still_finds_everything)
{
    start_with((tnr_options){.nursery = 256 * MB, .min_heap = 512 * MB});
    vertex_count = 1 << 18;
    elsewhere(make_graph_and_trace_without_memory);
    assert_true(refusals > 10);
    assert_ok(tnr_verify(main_thread));
    elsewhere(check_graph);
}

RUN_TESTS(WITH_RUNTIME(a_list_of_50_million_cells_needs_no_stack),
          WITH_RUNTIME(an_array_of_50_million_references_needs_no_stack),
          WITH_OPTIONS(any_number_of_tracers_find_each_object_once),
          WITH_OPTIONS(a_trace_with_no_memory_for_its_work_still_finds_everything))
