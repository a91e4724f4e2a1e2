/* Fibers as roots, fibers that nothing can wake, and deadlock. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support.h"

static tnr_semaphore gate;
static tnr_variable variable;
static _Atomic long arrivals, cleanups;

static void pass_gate(tnr_thread *self)
{
    assert_ok(tnr_semaphore_wait(self, &gate, TNR_FOREVER));
}

static void open_gate_for(size_t count)
{
    assert_ok(tnr_semaphore_post(tnr_self(), &gate, count));
}

static void churn(tnr_collection collection)
{
    for (int i = 0; i < 3; i++) {
        collect_to_the_end(i == 1 ? collection : TNR_COLLECT_MINOR);
        make_garbage(tnr_self(), 4 * KB);
    }
}

static NOINLINE void bind_fresh_list(tnr_thread *self)
{
    tnr_bind(self, variable, (tnr_value)make_list(self, 4));
    char below[4 * KB] = {0};
    tnr_keep_alive(below);
}

/* Under AddressSanitizer the array is on a fake stack. */
static void *hold_young_objects(tnr_thread *self, void *unused)
{
    for (int round = 0; round < 3; round++) {
        node *locals[20];
        for (size_t i = 0; i < COUNT_OF(locals); i++)
            locals[i] = make_list(self, (long)i);
        tnr_keep_alive(locals);
        bind_fresh_list(self);
        arrivals++;
        pass_gate(self);
        for (size_t i = 0; i < COUNT_OF(locals); i++)
            require(is_list(locals[i], (long)i));
        require(is_list((node *)tnr_variable_get(self, variable), 4));
    }
    return unused;
}

TEST(an_old_fibers_locals_and_bindings_keep_young_objects)
{
    start_with((tnr_options){.stress = UINT32_MAX, .verify = true});
    assert_ok(tnr_variable_new(main_thread, TNR_POINTER, 0, &variable));
    static const tnr_collection collections[] = {TNR_COLLECT_MINOR, TNR_COLLECT_CONCURRENT,
                                                 TNR_COLLECT_COMPACT};
    arrivals = 0;
    tnr_thread *fiber = spawn_fiber(hold_young_objects, NULL);
    for (long round = 0; round < 3; round++) {
        until(arrivals > round && count_waits("a semaphore"));
        churn(collections[round]);
        open_gate_for(1);
    }
    join(fiber);
}

static tnr_channel *channel;

static void *receive_list(tnr_thread *self, void *case_count)
{
    tnr_case cases[8] = {{.channel = channel}};
    size_t chosen;
    assert_ok(case_count ? tnr_select(self, cases, (size_t)case_count, TNR_FOREVER, &chosen)
                         : tnr_channel_receive(self, channel, &cases[0].value, TNR_FOREVER));
    require(is_list((node *)cases[0].value, 3));
    return NULL;
}

static void check_list(tnr_thread *self, void *list)
{
    (void)self;
    require(is_list(list, 5));
    arrivals++;
}

static tnr_thread *receivers[3];

static void send_lists(tnr_thread *self)
{
    for (size_t i = 0; i < COUNT_OF(receivers); i++)
        assert_ok(tnr_channel_send(self, channel, (tnr_value)make_list(self, 3), 0));
}

static void interrupt_receiver(tnr_thread *self)
{
    send_interrupt(receivers[0], check_list, make_list(self, 5));
}

/* A fiber of higher priority keeps them from running between the write and the collections. */
TEST(what_is_handed_to_an_old_fiber_is_kept_until_it_runs)
{
    start_with((tnr_options){.workers = 1, .stress = UINT32_MAX});
    roots[0] = (node *)(channel = tnr_channel_new(main_thread, TNR_POINTER, 0));
    arrivals = 0;
    for (size_t i = 0; i < COUNT_OF(receivers); i++)
        receivers[i] = spawn_fiber(receive_list, (void *)(i * 4));
    until(count_waits("channel") == 3);
    atomic_bool started = false;
    tnr_thread *hog = spawn_with((tnr_fiber_options){.priority = 1}, spin_forever, &started);
    until(started);
    churn(TNR_COLLECT_MINOR);
    elsewhere(interrupt_receiver);
    churn(TNR_COLLECT_MINOR);
    elsewhere(send_lists);
    churn(TNR_COLLECT_MINOR);
    cancel(hog);
    for (size_t i = 0; i < COUNT_OF(receivers); i++)
        join(receivers[i]);
    assert_int_equal(arrivals, 1);
}

static node **volatile published;

static void *write_to_parent(tnr_thread *self, void *place)
{
    until(count_waits("the end") == 3);
    churn(TNR_COLLECT_MINOR);
    *(place ? (node **)place : published) = make_list(self, 3);
    return NULL;
}

static void *write_and_collect(tnr_thread *self, void *place)
{
    (void)self;
    join(spawn_fiber(write_to_parent, place));
    churn(TNR_COLLECT_CONCURRENT);
    return NULL;
}

static void *lend_a_local(tnr_thread *self, void *by_global)
{
    node *result = NULL;
    if (by_global) {
        tnr_share_stack(self);
        published = &result;
    }
    join(spawn_fiber(write_and_collect, by_global ? NULL : &result));
    published = NULL;
    require(is_list(result, 3));
    return NULL;
}

TEST(a_reference_written_into_a_shared_stack_is_kept)
{
    start_with((tnr_options){.stress = UINT32_MAX});
    join(spawn_fiber(lend_a_local, NULL));
    join(spawn_fiber(lend_a_local, &gate));
}

typedef struct {
    long value;
    node *last;
} pair;

static void *hold_end_of_pair(tnr_thread *self, void *end)
{
    pass_gate(self);
    require(((pair *)tnr_opaque(end))[-1].value == 7);
    return NULL;
}

static void start_holder(tnr_thread *self)
{
    pair *p = TNR_NEW(self, TNR_KIND(pair, last), pair, .value = 7);
    roots[0] = (node *)p;
    receivers[0] = spawn_fiber(hold_end_of_pair, p + 1);
}

TEST(a_pointer_just_past_an_object_keeps_it_in_place)
{
    start_with((tnr_options){.stress = UINT32_MAX});
    elsewhere(start_holder);
    churn(TNR_COLLECT_COMPACT);
    open_gate_for(1);
    join(receivers[0]);
}

static void *volatile waiting_frame;

static NOINLINE __attribute__((no_sanitize_address)) void *wait_below_pages(tnr_thread *self,
                                                                            void *unused)
{
    char pages[200 * KB];
    waiting_frame = (void *)((uintptr_t)(pages + 100 * KB) & -(uintptr_t)getpagesize());
    pass_gate(self);
    tnr_keep_alive(pages);
    return unused;
}

TEST(a_minor_collection_does_not_read_a_fiber_that_has_not_run)
{
    tnr_thread *fiber = spawn_fiber(wait_below_pages, NULL);
    until(count_waits("a semaphore"));
    collect(TNR_COLLECT_MINOR);
    assert_int_equal(mprotect(waiting_frame, 1, PROT_NONE), 0);
    collect(TNR_COLLECT_MINOR);
    assert_int_equal(mprotect(waiting_frame, 1, PROT_READ | PROT_WRITE), 0);
    open_gate_for(1);
    join(fiber);
}

static atomic_bool done;

/* Old lists go from stack to stack, and are nowhere else. */
static void *pass_lists_on(tnr_thread *self, void *unused)
{
    tnr_value held = (tnr_value)make_list(self, 50), other = (tnr_value)make_list(self, 50);
    for (long rounds = 0; !done;) {
        if (tnr_channel_send(self, channel, held, tnr_after(TNR_MILLISECOND)) == TNR_OK ||
            ++rounds % 2)
            held = 0;
        if (!held &&
            tnr_channel_receive(self, channel, &held, tnr_after(TNR_MILLISECOND)) != TNR_OK)
            held = (tnr_value)make_list(self, 50);
        require(is_list((node *)held, 50) && is_list((node *)other, 50));
        tnr_value swapped = other;
        other = held;
        held = swapped;
    }
    return unused;
}

TEST(a_concurrent_mark_misses_nothing_that_fibers_pass_around)
{
    start_with((tnr_options){.workers = 2, .stress = UINT32_MAX, .verify = true});
    roots[0] = (node *)(channel = tnr_channel_new(main_thread, TNR_POINTER, 0));
    roots[1] = make_list(main_thread, 20000);
    tnr_thread *fibers[100];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_fiber(pass_lists_on, NULL);
    for (int i = 0; i < 20; i++)
        collect_to_the_end(TNR_COLLECT_CONCURRENT);
    done = true;
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        join(fibers[i]);
}

static void *receive_once(tnr_thread *self, void *from)
{
    tnr_channel_receive(self, from, NULL, TNR_FOREVER);
    return NULL;
}

static void *wait_in_vain(tnr_thread *self, void *unused)
{
    long number = arrivals++;
    tnr_case cases[6] = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cases[i].channel = tnr_channel_new(self, TNR_RAW, 0);
    size_t chosen;
    if (number % 3 == 0)
        receive_once(self, cases[0].channel);
    else if (number % 3 == 1)
        tnr_select(self, cases, number % 2 ? 2 : 6, TNR_FOREVER, &chosen);
    else
        tnr_semaphore_wait(self, (tnr_semaphore *)&new_node(self, NULL, 0)->value, TNR_FOREVER);
    abort_test("never to wake", __FILE__, __LINE__);
    return unused;
}

static void check_and_count(tnr_thread *self, void *list)
{
    require(is_list(list, 3) && is_list((node *)tnr_variable_get(self, variable), 4));
    cleanups++;
}

static void *be_abandoned(tnr_thread *self, void *slot)
{
    bind_fresh_list(self);
    node *list = make_list(self, 3);
    TNR_STORE(self, *(node **)slot, list); /* from where it would be moved */
    tnr_protect(self, wait_in_vain, check_and_count, list, NULL);
    return NULL;
}

static void abandon_a_crowd(tnr_thread *self)
{
    static node *lists[90];
    memset(lists, 0, sizeof lists);
    tnr_remove_roots(self, lists);
    assert_ok(tnr_add_roots(self, lists, sizeof(node *[90]), TNR_POINTER));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_ok(tnr_fiber_spawn(self, NULL, be_abandoned, &lists[i], NULL));
    until(count_waits("fiber") >= 90);
}

static void cancel_leftovers(void)
{
    static tnr_thread_info infos[30000];
    size_t count = tnr_list_threads(main_thread, infos, COUNT_OF(infos)), threads = 0;
    require(count <= COUNT_OF(infos));
    for (size_t i = 0; i < count; i++) {
        threads += !infos[i].is_fiber;
        if (infos[i].is_fiber)
            tnr_terminate(main_thread, infos[i].id);
    }
    until(tnr_list_threads(main_thread, NULL, 0) == threads);
}

/* A stale word may keep a few. */
TEST(each_kind_of_collection_unwinds_the_fibers_that_nothing_can_wake)
{
    start_with((tnr_options){.workers = 1, .stress = UINT32_MAX, .verify = true});
    assert_ok(tnr_variable_new(main_thread, TNR_POINTER, 0, &variable));
    static const tnr_collection collections[] = {TNR_COLLECT_MINOR, TNR_COLLECT_COMPACT,
                                                 TNR_COLLECT_CONCURRENT};
    for (size_t i = 0; i < COUNT_OF(collections); i++) {
        cleanups = 0;
        uint64_t before = tnr_get_statistics().abandoned_fibers;
        elsewhere(abandon_a_crowd);
        collect_to_the_end(collections[i]);
        long abandoned = (long)(tnr_get_statistics().abandoned_fibers - before);
        assert_true(abandoned >= 80);
        until(cleanups == abandoned);
        cancel_leftovers();
    }
}

static void *relay(tnr_thread *self, void *link)
{
    tnr_channel **ends = link;
    arrivals++;
    assert_ok(tnr_channel_receive(self, ends[0], NULL, TNR_FOREVER));
    assert_ok(tnr_channel_send(self, ends[1], 0, TNR_FOREVER));
    return NULL;
}

static long chain_length;

/* Only the first channel is a root, and the fibers are made from the last. */
static void build_chain(tnr_thread *self)
{
    tnr_channel *to = tnr_channel_new(self, TNR_RAW, 1);
    roots[1] = (node *)to;
    arrivals = 0;
    for (long i = 0; i < chain_length; i++) {
        tnr_channel **link = tnr_alloc_sized(self, TNR_POINTERS, 4 * sizeof link);
        TNR_STORE(self, link[1], to);
        TNR_STORE(self, link[0], to = tnr_channel_new(self, TNR_RAW, 0));
        roots[0] = (node *)to;
        assert_ok(tnr_fiber_spawn(self, NULL, relay, link, NULL));
    }
    until(arrivals == chain_length);
}

TEST(a_chain_of_fibers_is_kept_by_its_head_and_dropped_with_it)
{
    chain_length = SCALED(20000);
    elsewhere(build_chain);
    churn(TNR_COLLECT_COMPACT);
    churn(TNR_COLLECT_CONCURRENT);
    assert_int_equal(tnr_get_statistics().abandoned_fibers, 0);
    assert_ok(tnr_channel_send(main_thread, (tnr_channel *)roots[0], 0, TNR_FOREVER));
    assert_ok(tnr_channel_receive(main_thread, (tnr_channel *)roots[1], NULL, TNR_FOREVER));

    elsewhere(build_chain);
    churn(TNR_COLLECT_MINOR);
    roots[0] = NULL;
    collect_to_the_end(TNR_COLLECT_CONCURRENT);
    assert_true(tnr_get_statistics().abandoned_fibers > 0);
    cancel_leftovers();
}

enum {
    STAGES = 300
};

static uint64_t shuffle;

static void build_shuffled_chain(tnr_thread *self)
{
    tnr_channel ***links = tnr_alloc_sized(self, TNR_POINTERS, STAGES * sizeof links);
    tnr_channel *to = tnr_channel_new(self, TNR_RAW, 1);
    roots[1] = (node *)to;
    for (size_t i = 0; i < STAGES; i++) {
        tnr_channel **link = tnr_alloc_sized(self, TNR_POINTERS, 4 * sizeof link);
        TNR_STORE(self, link[1], to);
        TNR_STORE(self, link[0], to = tnr_channel_new(self, TNR_RAW, 0));
        /* A key in a span that is not yet watched is marked after a delay. */
        for (int gap = 0; gap < 500; gap++)
            tnr_channel_new(self, TNR_RAW, 0);
        size_t other = next_random(&shuffle) % (i + 1);
        TNR_STORE(self, links[i], links[other]);
        TNR_STORE(self, links[other], link);
    }
    roots[0] = (node *)to;
    for (size_t i = 0; i < STAGES; i++)
        assert_ok(tnr_fiber_spawn(self, NULL, relay, links[i], NULL));
    until(count_waits("fiber") && arrivals % STAGES == 0);
}

TEST(a_pipeline_is_kept_whatever_order_its_stages_are_found_in)
{
    start_with((tnr_options){.nursery = 64 * MB, .min_heap = 256 * MB});
    shuffle = test_seed();
    arrivals = 0;
    for (int round = 0; round < 30; round++) {
        elsewhere(build_shuffled_chain);
        collect_to_the_end(round % 3 ? TNR_COLLECT_FULL : TNR_COLLECT_CONCURRENT);
        assert_int_equal(tnr_get_statistics().abandoned_fibers, 0);
        assert_ok(tnr_channel_send(main_thread, (tnr_channel *)roots[0], 0, TNR_FOREVER));
        assert_ok(tnr_channel_receive(main_thread, (tnr_channel *)roots[1], NULL, TNR_FOREVER));
    }
}

static _Atomic tnr_thread_id known_id;

static void *wait_in_hope(tnr_thread *self, void *way)
{
    tnr_channel *own = tnr_channel_new(self, TNR_RAW, 0);
    if (way == &known_id)
        known_id = tnr_thread_id_of(self);
    if (way == &gate)
        tnr_with_timeout(self, 1000 * TNR_SECOND, receive_once, own, NULL);
    tnr_channel_receive(self, own, NULL, way == &done ? tnr_after(1000 * TNR_SECOND) : TNR_FOREVER);
    return NULL;
}

TEST(a_fiber_that_has_an_owner_an_id_or_a_deadline_is_kept)
{
    tnr_thread *owned = spawn_fiber(wait_in_hope, NULL);
    void *ways[] = {(void *)&known_id, &gate, (void *)&done};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        assert_ok(tnr_fiber_spawn(main_thread, NULL, wait_in_hope, ways[i], NULL));
    until(count_waits("a channel") == 4);
    churn(TNR_COLLECT_COMPACT);
    assert_int_equal(tnr_get_statistics().abandoned_fibers, 0);
    cancel(owned);
    cancel_leftovers();
}

FIBER_TEST(a_million_abandoned_fibers_take_bounded_memory)
{
    size_t before = resident_bytes();
    for (long i = 0; i < SCALED(1000000); i++) {
        assert_ok(
            tnr_fiber_spawn(self, NULL, receive_once, tnr_channel_new(self, TNR_RAW, 0), NULL));
        if (i % 100 == 0)
            assert_ok(tnr_yield(self));
        require(i % 10000 || is_under_sanitizer() || resident_bytes() < before + 100 * MB);
    }
}

static int end_abandoned(void **state)
{
    collect(TNR_COLLECT_FULL);
    cancel_leftovers();
    return shut_down(state);
}

static tnr_mutex mutexes[2];
static tnr_thread *rivals[2];
static char report[1000];

static void *lock_both(tnr_thread *self, void *first)
{
    assert_ok(tnr_mutex_lock(self, first, TNR_FOREVER));
    arrivals++;
    until(arrivals == 2);
    tnr_mutex_lock(self, first == mutexes ? &mutexes[1] : mutexes, TNR_FOREVER);
    return NULL;
}

static void deadlock(void)
{
    arrivals = 0;
    assert_ok(tnr_thread_set_name(main_thread, "main"));
    rivals[0] = spawn_with((tnr_fiber_options){.name = "left"}, lock_both, &mutexes[0]);
    rivals[1] = spawn_with((tnr_fiber_options){.name = "right\nhand"}, lock_both, &mutexes[1]);
    join(rivals[0]);
}

static void break_deadlock(tnr_thread *self, const char *text, void *data)
{
    snprintf(data, sizeof report, "%s", text);
    assert_ok(tnr_terminate(self, tnr_thread_id_of(rivals[1])));
}

TEST(a_deadlock_is_reported_with_who_waits_for_what)
{
    assert_ok(tnr_set_deadlock_callback(main_thread, break_deadlock, report));
    deadlock();
    char line[200];
    snprintf(line, sizeof line,
             "\"left\" waits for a mutex at %p, held by fiber 4 \"right hand\"\n",
             (void *)&mutexes[1]);
    assert_non_null(strstr(report, line));
    assert_non_null(strstr(report, "\"main\" waits for the end of fiber 2 \"left\"\n"));
    assert_int_equal(tnr_thread_join(main_thread, rivals[1], TNR_FOREVER, NULL), TNR_TERMINATED);
}

static void *open_gate_late(void *unused)
{
    for (struct timespec left = {2, 200000000}; nanosleep(&left, &left) != 0;)
        continue;
    tnr_thread *self;
    assert_ok(tnr_thread_attach(&self));
    open_gate_for(1);
    return unused;
}

static void *open_gate_after_sleep(tnr_thread *self, void *unused)
{
    assert_ok(tnr_sleep_until(self, tnr_after(2200 * TNR_MILLISECOND)));
    open_gate_for(1);
    return unused;
}

static pthread_t outsider;

static void wait_for_outsider(tnr_thread *self)
{
    require(pthread_create(&outsider, NULL, open_gate_late, NULL) == 0);
    pass_gate(self);
}

static void refuse_report(tnr_thread *self, const char *text, void *data)
{
    (void)self, (void)data;
    abort_test(text, __FILE__, __LINE__);
}

TEST(a_sleeper_or_a_thread_that_could_attach_means_no_deadlock)
{
    assert_ok(tnr_set_deadlock_callback(main_thread, refuse_report, NULL));
    in_fiber(wait_for_outsider);
    pthread_join(outsider, NULL);
    tnr_thread *sleeper = spawn_fiber(open_gate_after_sleep, NULL);
    in_fiber(pass_gate);
    join(sleeper);
}

RUN_TESTS(WITH_OPTIONS(a_reference_written_into_a_shared_stack_is_kept),
          WITH_OPTIONS(a_pointer_just_past_an_object_keeps_it_in_place),
          WITH_OPTIONS(a_pipeline_is_kept_whatever_order_its_stages_are_found_in),
          WITH_OPTIONS(an_old_fibers_locals_and_bindings_keep_young_objects),
          WITH_OPTIONS(what_is_handed_to_an_old_fiber_is_kept_until_it_runs),
          WITH_RUNTIME(a_minor_collection_does_not_read_a_fiber_that_has_not_run),
          WITH_OPTIONS(a_concurrent_mark_misses_nothing_that_fibers_pass_around),
          WITH_OPTIONS(each_kind_of_collection_unwinds_the_fibers_that_nothing_can_wake),
          ON_ONE_WORKER(a_chain_of_fibers_is_kept_by_its_head_and_dropped_with_it),
          ON_ONE_WORKER(a_fiber_that_has_an_owner_an_id_or_a_deadline_is_kept),
          cmocka_unit_test_setup_teardown(a_million_abandoned_fibers_take_bounded_memory,
                                          start_one_worker, end_abandoned),
          WITH_RUNTIME(a_deadlock_is_reported_with_who_waits_for_what),
          WITH_RUNTIME(a_sleeper_or_a_thread_that_could_attach_means_no_deadlock))
