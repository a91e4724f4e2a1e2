/* Running out of memory, giving it back, and what the collector reports. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/cgroup.h"
#include "support.h"

static void *exhaust(tnr_thread *self, void *unused)
{
    for (;;)
        roots[0] = new_node(self, roots[0], 0);
    return unused;
}

static tnr_verdict allocate_and_throw(tnr_thread *self, tnr_condition *condition, void *unused)
{
    require(condition->type == TNR_OUT_OF_MEMORY && condition->data == sizeof(node));
    require(tnr_alloc_sized(self, TNR_BYTES, KB)); /* from the reserve */
    require(tnr_get_statistics().heap_bytes <= tnr_get_statistics().heap_limit);
    throw_interrupt(self, unused);
    return TNR_DECLINE;
}

static void *exhaust_under_handler(tnr_thread *self, void *unused)
{
    tnr_with_handler(self, allocate_and_throw, NULL, exhaust, NULL, NULL);
    return unused;
}

static void exhaust_and_drop(tnr_thread *self)
{
    require(tnr_catch(self, TAG, exhaust_under_handler, NULL, NULL) == TNR_THROWN);
    /* Before the drop, which a concurrent collection may notice at once. */
    require(tnr_get_statistics().live_bytes > tnr_get_statistics().heap_limit / 4 * 3);
    drop_list(&roots[0]);
}

TEST(exhaust_unwind_drop_and_allocate_100_times)
{
    start_with((tnr_options){.max_heap = 4 * MB});
    for (int round = 0; round < 100; round++) {
        exhaust_and_drop(main_thread);
        make_garbage(main_thread, MB);
    }
}

TEST(the_smallest_heap_has_a_reserve)
{
    start_with((tnr_options){.max_heap = MB});
    exhaust_and_drop(main_thread);
}

static tnr_verdict drop_cache(tnr_thread *self, tnr_condition *condition, void *unused)
{
    (void)self, (void)condition, (void)unused;
    bool had_one = roots[1] != NULL;
    roots[1] = NULL;
    return had_one ? TNR_RESUME : TNR_DECLINE;
}

static void fill_cache(tnr_thread *self)
{
    roots[1] = tnr_alloc_sized(self, TNR_BYTES, 10 * MB);
}

static void *allocate_large(tnr_thread *self, void *size)
{
    return tnr_alloc_sized(self, TNR_BYTES, (size_t)size);
}

TEST(a_handler_can_free_memory_and_resume)
{
    start_with((tnr_options){.max_heap = 16 * MB});
    elsewhere(fill_cache);
    void *result;
    assert_ok(tnr_with_handler(main_thread, drop_cache, NULL, allocate_large, (void *)(10 * MB),
                               &result));
    assert_non_null(result);
    assert_ok(tnr_with_handler(main_thread, drop_cache, NULL, allocate_large, (void *)(20 * MB),
                               &result));
    assert_null(result);
    assert_error(TNR_NO_MEMORY, "max_heap allows");
}

static void keep_whole_nursery(tnr_thread *self)
{
    roots[0] = make_list(self, 14 * MB / sizeof(node));
}

TEST(a_nursery_that_wholly_survives_near_the_limit_stays_within_it)
{
    start_with((tnr_options){.max_heap = 16 * MB, .nursery = 15 * MB, .min_heap = 16 * MB});
    size_t before = resident_bytes();
    elsewhere(keep_whole_nursery);
    collect(TNR_COLLECT_COMPACT);
    assert_true(is_list(roots[0], 14 * MB / sizeof(node)));
    assert_true(tnr_get_statistics().heap_bytes <= 16 * MB && resident_bytes() < before + 24 * MB);
}

static __rlimit_resource_t limited_resource;

static void exhaust_address_space(void)
{
    size_t pages[6];
    char line[128], *at = line;
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(line, sizeof line, file));
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        pages[i] = strtoul(at, &at, 10);
    rlim_t limit = pages[limited_resource == RLIMIT_AS ? 0 : 5] * (size_t)getpagesize() + 300 * MB;
    require(setrlimit(limited_resource, &(struct rlimit){limit, limit}) == 0);
    start_with((tnr_options){0});
    require(tnr_catch(main_thread, TAG, exhaust_under_handler, NULL, NULL) == TNR_THROWN);
    require(tnr_get_statistics().live_bytes > 64 * MB);
}

TEST(running_out_of_address_space_is_a_condition_too)
{
    static const __rlimit_resource_t resources[] = {RLIMIT_AS, RLIMIT_DATA};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        char output[1000];
        limited_resource = resources[i];
        int status = run_in_child(exhaust_address_space, output, sizeof output);
        assert_string_equal(output, "");
        assert_int_equal(status, 0);
    }
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    require(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

TEST(the_lowest_limit_of_the_control_groups_counts)
{
    char folder[] = "/tmp/tenure-XXXXXX";
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    static const char *const folders[] = {"a", "a/b", "memory", "cpu"};
    static const char *const files[][2] = {
        {"memory.max", "max\n"},
        {"a/memory.max", "5000\n"},
        {"a/b/memory.max", "7000\n"},
        {"memory/memory.limit_in_bytes", "3000\n"},
        {"a/cpu.max", "250000 100000\n"},
        {"a/b/cpu.max", "max 100000\n"},
        {"cpu/cpu.cfs_quota_us", "50000\n"},
        {"cpu/cpu.cfs_period_us", "100000\n"},
        {"version2", "0::/a/b\n"},
        {"version1", "5:cpu,cpuacct:/a\n4:memory:/not/visible\n"},
        {"root", "0::/\n"}};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_int_equal(mkdir(folders[i], 0700), 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_file(files[i][0], files[i][1]);
    assert_int_equal(tnr_cgroup_memory_limit("version2", "."), 5000);
    assert_int_equal(tnr_cgroup_memory_limit("version1", "."), 3000);
    assert_int_equal(tnr_cgroup_processor_limit("version2", "."), 3);
    assert_int_equal(tnr_cgroup_processor_limit("version1", "."), 1);
    assert_int_equal(tnr_cgroup_processor_limit("root", "."), UINT64_MAX);
    assert_int_equal(tnr_cgroup_memory_limit("root", "."), UINT64_MAX);
    assert_int_equal(tnr_cgroup_memory_limit("missing", "."), UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlink(files[i][0]);
    for (size_t i = COUNT_OF(folders); i-- > 0;)
        rmdir(folders[i]);
    assert_true(chdir("/") == 0 && rmdir(folder) == 0);
}

/* Counts down to the one call that fails. */
static _Atomic long calls_before_failure = -1;

static bool should_fail(void)
{
    return calls_before_failure-- == 0 && (errno = ENOMEM);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
#define WRAP(type, name, failure, parameters, arguments)            \
    type __real_##name parameters;                                  \
    type __wrap_##name parameters;                                  \
    type __wrap_##name parameters                                   \
    {                                                               \
        return should_fail() ? (failure) : __real_##name arguments; \
    }

/* clang-format off */
WRAP(void *, mmap, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f))
WRAP(void *, mremap, MAP_FAILED, (void *a, size_t b, size_t c, int d), (a, b, c, d))
WRAP(int, mprotect, -1, (void *a, size_t b, int c), (a, b, c))
WRAP(int, pthread_create, EAGAIN, (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d))
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier) */

/* A step may fail for want of memory, once. */
#define RETRIED(succeeds) require((succeeds) || (tnr_error() == TNR_NO_MEMORY && (succeeds)))

static void *return_argument(tnr_thread *self, void *argument)
{
    (void)self;
    return argument;
}

static void ignore_object(tnr_thread *self, void *object, void *data)
{
    (void)self, (void)object, (void)data;
}

static void use_everything(void)
{
    tnr_thread *self, *other;
    tnr_variable variable;
    tnr_weak *weak;
    RETRIED(tnr_start(&(tnr_options){.verify = true}, &self) == TNR_OK);
    node_kind = TNR_KIND(node, next);
    node *list = NULL, *longer;
    for (long i = 0; i < 300000; i++, list = longer)
        RETRIED(longer = new_node(self, list, i));
    RETRIED(tnr_alloc_sized(self, TNR_POINTERS, 3 * MB));
    RETRIED(tnr_handle_new(self, list));
    RETRIED(tnr_pin(self, list) == TNR_OK);
    RETRIED(tnr_variable_new(self, TNR_POINTER, 0, &variable) == TNR_OK);
    RETRIED(tnr_bind(self, variable, (tnr_value)list).binding);
    RETRIED(weak = tnr_weak_new(self, list->next));
    RETRIED(tnr_weak_new(self, tnr_alloc(self, TNR_BYTES)));
    RETRIED(tnr_finalize(self, list, ignore_object, NULL));
    RETRIED(tnr_with_timeout(self, 1000 * TNR_SECOND, return_argument, NULL, NULL) == TNR_OK);
    RETRIED(tnr_thread_spawn(self, NULL, return_argument, NULL, &other) == TNR_OK);
    join(other);
    collect(TNR_COLLECT_CONCURRENT);
    collect(TNR_COLLECT_MINOR);
    collect(TNR_COLLECT_COMPACT);
    require(is_list(list, 300000) && tnr_weak_get(weak) == list->next);
    assert_ok(tnr_shutdown(self));
}

TEST(each_mapping_and_thread_creation_may_fail_in_turn)
{
    long failing = 0;
    do {
        calls_before_failure = failing++;
        use_everything();
    } while (calls_before_failure < 0);
    calls_before_failure = -1;
    assert_true(failing > 30);
}

static void build_and_thin(tnr_thread *self)
{
    roots[0] = make_list(self, 200 * MB / sizeof(node));
    for (node *n = roots[0]; n; n = n->next)
        for (int skipped = 0; skipped < 99 && n->next; skipped++)
            TNR_STORE(self, n->next, n->next->next);
}

TEST(an_idle_program_is_compacted_and_its_memory_released)
{
    size_t before = resident_bytes();
    start_with((tnr_options){0});
    elsewhere(build_and_thin);
    uint64_t full_collections = tnr_get_statistics().full_collections;
    while (resident_bytes() > before + 40 * MB)
        assert_ok(tnr_sleep_until(main_thread, tnr_after(20 * TNR_MILLISECOND)));
    assert_true(tnr_get_statistics().full_collections <= full_collections + 1);
    long expected = roots[0]->value;
    for (const node *n = roots[0]; n; n = n->next, expected -= 100)
        assert_int_equal(n->value, expected);
}

static _Atomic uint64_t events[TNR_CYCLE_ENDS + 1], paused;

static void count_event(const tnr_event *event, void *data)
{
    require(data == events &&
            events[TNR_PAUSE_BEGINS] == events[TNR_PAUSE_ENDS] + (event->type == TNR_PAUSE_ENDS));
    events[event->type]++;
    paused += event->type == TNR_PAUSE_ENDS ? event->duration_ns : 0;
}

TEST(events_and_the_histogram_account_for_every_pause)
{
    assert_ok(tnr_set_event_callback(main_thread, count_event, (void *)events));
    make_garbage(main_thread, 50 * MB);
    collect_to_the_end(TNR_COLLECT_CONCURRENT);
    assert_ok(tnr_set_event_callback(main_thread, NULL, NULL));
    tnr_statistics statistics = tnr_get_statistics();
    uint64_t in_histogram = 0, at_most = 0;
    for (size_t i = 0; i < TNR_PAUSE_BUCKETS; i++) {
        in_histogram += statistics.pauses[i];
        at_most += statistics.pauses[i] * TNR_MICROSECOND << i;
    }
    assert_true(in_histogram > 3 && in_histogram == events[TNR_PAUSE_ENDS] &&
                events[TNR_CYCLE_ENDS] == 1);
    assert_int_equal(paused, statistics.total_pause_ns);
    assert_in_range(paused, at_most / 2 - in_histogram * TNR_MICROSECOND, at_most);
}

static void try_to_collect(const tnr_event *event, void *refusals)
{
    (void)event;
    require(tnr_collect(main_thread, TNR_COLLECT_MINOR) == TNR_WRONG_STATE);
    require(strstr(tnr_error_message(), "event callback"));
    require(!tnr_alloc_sized(main_thread, TNR_BYTES, MB));
    ++*(int *)refusals;
}

TEST(an_event_callback_cannot_collect)
{
    int refusals = 0;
    assert_ok(tnr_set_event_callback(main_thread, try_to_collect, &refusals));
    collect(TNR_COLLECT_FULL);
    assert_ok(tnr_set_event_callback(main_thread, NULL, NULL));
    assert_int_equal(refusals, 2);
}

static void make_deep(tnr_thread *self, long depth)
{
    node *held = new_node(self, NULL, depth);
    make_garbage(self, 256);
    if (depth)
        make_deep(self, depth - 1);
    require(held->value == depth);
}

static void *recurse_deeply(tnr_thread *self, void *unused)
{
    make_deep(self, 2000000);
    return unused;
}

/* With a nursery of fixed size there would be 130, each reading the whole stack. */
TEST(collections_grow_rarer_as_the_stack_grows_deeper)
{
    tnr_thread *thread;
    assert_ok(tnr_thread_spawn(main_thread, &(tnr_thread_options){.stack_size = 1000 * MB},
                               recurse_deeply, NULL, &thread));
    join(thread);
    assert_true(collection_count() < 60);
}

RUN_TESTS(WITH_OPTIONS(the_smallest_heap_has_a_reserve),
          WITH_RUNTIME(an_event_callback_cannot_collect),
          WITH_OPTIONS(exhaust_unwind_drop_and_allocate_100_times),
          WITH_OPTIONS(a_handler_can_free_memory_and_resume),
          WITH_OPTIONS(a_nursery_that_wholly_survives_near_the_limit_stays_within_it),
          WITH_OPTIONS(running_out_of_address_space_is_a_condition_too),
          WITH_OPTIONS(the_lowest_limit_of_the_control_groups_counts),
          WITH_OPTIONS(each_mapping_and_thread_creation_may_fail_in_turn),
          WITH_OPTIONS(an_idle_program_is_compacted_and_its_memory_released),
          WITH_RUNTIME(events_and_the_histogram_account_for_every_pause),
          WITH_RUNTIME(collections_grow_rarer_as_the_stack_grows_deeper))
