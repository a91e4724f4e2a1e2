/* Weak references, ephemerons, identity hashes and finalizers, under every sort of collection. */
#include <sched.h>
#include <stdlib.h>

#include "support.h"

static tnr_weak **weaks;
static tnr_weak_queue *queue;

static void start_weak(tnr_options options, size_t count)
{
    start_with(options);
    weaks = NULL;
    queue = NULL;
    assert_ok(tnr_add_roots(main_thread, &weaks, sizeof weaks, TNR_POINTER));
    assert_ok(tnr_add_roots(main_thread, &queue, sizeof(void *), TNR_POINTER));
    weaks = tnr_alloc_array(main_thread, TNR_POINTERS, 0, count, sizeof(void *));
    queue = tnr_weak_queue_new(main_thread);
}

static const tnr_collection collections[] = {TNR_COLLECT_MINOR, TNR_COLLECT_FULL,
                                             TNR_COLLECT_COMPACT, TNR_COLLECT_CONCURRENT};

static tnr_weak *ephemeron(tnr_thread *self, const node *key, const node *value, uintptr_t note)
{
    return tnr_ephemeron_new(self, &(tnr_ephemeron_spec){(tnr_value)key, (tnr_value)value,
                                                         TNR_POINTER, TNR_POINTER, queue, note});
}

static void make_cases(tnr_thread *self)
{
    node *kept = roots[0] = make_list(self, 2), *lost = roots[1] = make_list(self, 3);
    TNR_STORE(self, weaks[0], tnr_weak_new(self, kept));
    TNR_STORE(self, weaks[1], tnr_weak_new(self, lost));
    TNR_STORE(self, weaks[2], ephemeron(self, kept, make_list(self, 4), 2));
    TNR_STORE(self, weaks[3], ephemeron(self, lost, new_node(self, lost, 3), 3));
    TNR_STORE(self, weaks[4], tnr_weak_new(self, &weaks));
}

static void check_cases(tnr_thread *self)
{
    require(tnr_weak_get(weaks[0]) == roots[0] && !tnr_weak_get(weaks[1]) &&
            tnr_weak_get(weaks[4]) == &weaks);
    require(is_list((node *)tnr_weak_value(weaks[2]), 4) && !tnr_weak_is_broken(weaks[2]));
    require(tnr_weak_is_broken(weaks[3]) && !tnr_weak_value(weaks[3]) &&
            tnr_weak_note(weaks[3]) == 3);
    require(!tnr_weak_set_value(self, weaks[3], 0) &&
            tnr_weak_set_value(self, weaks[2], (tnr_value)make_list(self, 5)));
    require(tnr_weak_queue_pop(self, queue) == weaks[3] && !tnr_weak_queue_pop(self, queue));
}

static void check_new_value(tnr_thread *self)
{
    (void)self;
    require(is_list((node *)tnr_weak_value(weaks[2]), 5));
}

TEST(a_key_that_only_its_own_value_keeps_dies)
{
    for (size_t i = 0; i < COUNT_OF(collections); i++) {
        start_weak((tnr_options){.verify = true}, 5);
        elsewhere(make_cases);
        if (collections[i] != TNR_COLLECT_MINOR)
            collect(TNR_COLLECT_MINOR);
        roots[1] = NULL;
        collect_to_the_end(collections[i]);
        elsewhere(check_cases);
        collect(TNR_COLLECT_MINOR);
        elsewhere(check_new_value);
        shut_down(NULL);
    }
}

static size_t chain_length;

/* Each value is the next key, and the ephemerons lie in random order. */
static void make_chain(tnr_thread *self)
{
    uint64_t random = 1;
    node *key = roots[0] = new_node(self, NULL, 0);
    for (size_t i = 0; i < chain_length; i++) {
        node *next = new_node(self, NULL, (long)i + 1);
        size_t other = next_random(&random) % (i + 1);
        TNR_STORE(self, weaks[i], weaks[other]);
        TNR_STORE(self, weaks[other], ephemeron(self, key, next, i));
        key = next;
    }
}

static void check_chain(tnr_thread *self)
{
    size_t broken = 0;
    while (tnr_weak_queue_pop(self, queue))
        broken++;
    require(broken == (roots[0] ? 0 : chain_length));
    for (size_t i = 0; i < chain_length && roots[0]; i++)
        require(((node *)tnr_weak_value(weaks[i]))->value == (long)tnr_weak_note(weaks[i]) + 1);
}

static size_t weak_count;

static void add_ephemeron(tnr_thread *self, void *key, void *value)
{
    tnr_weak *weak = ephemeron(self, key, value, 0);
    TNR_STORE(self, weaks[weak_count++], weak);
}

/* Keeps an array through a chain so tangled that it is reached only once keys are being watched. */
static void **new_late_array(tnr_thread *self, size_t count)
{
    void **array = tnr_alloc_array(self, TNR_POINTERS, 0, count, sizeof(void *));
    void *keys[65] = {array};
    for (size_t i = 1; i < COUNT_OF(keys); i++)
        keys[i] = new_node(self, NULL, 0);
    for (size_t i = 0; i < 64; i++)
        add_ephemeron(self, keys[i * 27 % 64 + 1], keys[i * 27 % 64]);
    roots[0] = keys[64];
    return array;
}

static void make_popular_keys(tnr_thread *self)
{
    void **array = new_late_array(self, 56);
    for (size_t i = 0; i < 56; i++)
        TNR_STORE(self, array[i], tnr_alloc_sized(self, i % 55 ? TNR_POINTERS : TNR_BYTES, 16));
    for (size_t i = 0; i < 200000; i++)
        add_ephemeron(self, array[i < 4080 ? 0 : 55], NULL);
}

/* The ephemeron is scanned just after its key, which has a span to itself, has been reached. */
static void make_key_near_its_ephemeron(tnr_thread *self)
{
    void **array = new_late_array(self, 18);
    for (size_t i = 1; i < 18; i++)
        TNR_STORE(self, array[i], tnr_alloc_sized(self, TNR_BYTES, i < 17 ? 16 : MB));
    TNR_STORE(self, array[0], ephemeron(self, array[17], NULL, 0));
}

TEST(keys_that_are_reached_last_keep_all_their_ephemerons)
{
    void (*const makers[])(tnr_thread *) = {make_popular_keys, make_key_near_its_ephemeron};
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        start_weak((tnr_options){.tracers = 1, .never_move = true, .min_heap = 64 * MB}, 201000);
        weak_count = 0;
        elsewhere(makers[i]);
        collect(TNR_COLLECT_FULL);
        assert_null(tnr_weak_queue_pop(main_thread, queue));
        shut_down(NULL);
    }
}

/* In quadratic time the longer chain would take hours. */
TEST(shuffled_chains_of_ephemerons_take_linear_time)
{
    for (chain_length = 100000; chain_length <= 1000000; chain_length *= 10) {
        start_weak((tnr_options){0}, chain_length);
        elsewhere(make_chain);
        collect_to_the_end(TNR_COLLECT_COMPACT);
        collect_to_the_end(TNR_COLLECT_CONCURRENT);
        elsewhere(check_chain);
        roots[0] = NULL;
        collect_to_the_end(chain_length > 100000 ? TNR_COLLECT_FULL : TNR_COLLECT_CONCURRENT);
        elsewhere(check_chain);
        shut_down(NULL);
    }
}

static void hash_list(tnr_thread *self)
{
    for (int i = 0; i < 200000; i++) {
        node *n = new_node(self, roots[0], 0);
        n->value = tnr_identity_hash(&n->value);
        if (i % 2)
            roots[0] = n;
    }
}

static void check_hashes(tnr_thread *self)
{
    (void)self;
    size_t buckets[64] = {0};
    for (const node *n = roots[0]; n; n = n->next) {
        require(tnr_identity_hash(n) == n->value);
        buckets[n->value % 64]++;
    }
    for (size_t i = 0; i < 64; i++)
        require(buckets[i] > 1300 && buckets[i] < 1850);
}

TEST(an_identity_hash_is_well_mixed_and_survives_moving)
{
    elsewhere(hash_list);
    for (size_t i = 0; i < COUNT_OF(collections); i++) {
        collect_to_the_end(collections[i]);
        elsewhere(check_hashes);
    }
    assert_true(tnr_get_statistics().moved_bytes > MB);
}

static _Atomic long finalized;

static void revive(tnr_thread *self, void *object, void *data)
{
    require(is_list(object, 3) && is_list(data, 2) && !tnr_weak_get(weaks[0]));
    if (finalized++ == 0) {
        roots[0] = object;
        require(tnr_finalize(self, object, revive, data));
    }
}

static void register_two(tnr_thread *self)
{
    node *object = roots[0] = make_list(self, 3);
    TNR_STORE(self, weaks[0], tnr_weak_new(self, object));
    require(tnr_finalize(self, object, revive, make_list(self, 2)));
    tnr_finalizer *cancelled = tnr_finalize(self, object, revive, NULL);
    require(tnr_cancel_finalizer(self, cancelled) && !tnr_cancel_finalizer(self, cancelled));
    require(!tnr_finalize(self, object, revive, object));
}

static void run_finalizers(tnr_thread *self)
{
    tnr_run_finalizers(self);
}

TEST(a_finalizer_runs_once_on_demand_and_may_revive_its_object)
{
    for (size_t i = 0; i < COUNT_OF(collections); i++) {
        finalized = 0;
        start_weak((tnr_options){.finalize_on_demand = true, .verify = true}, 1);
        elsewhere(register_two);
        if (collections[i] != TNR_COLLECT_MINOR)
            collect(TNR_COLLECT_MINOR);
        roots[0] = NULL;
        collect_to_the_end(collections[i]);
        make_garbage(main_thread, 10 * MB);
        assert_int_equal(finalized, 0);
        elsewhere(run_finalizers);
        collect(TNR_COLLECT_COMPACT);
        elsewhere(run_finalizers);
        assert_int_equal(finalized, 1);
        roots[0] = NULL;
        collect(TNR_COLLECT_FULL);
        elsewhere(run_finalizers);
        assert_int_equal(finalized, 2);
        shut_down(NULL);
    }
}

static tnr_mutex mutex;

static void finalize_under_lock(tnr_thread *self, void *object, void *buffer)
{
    assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
    require(((node *)object)->value == 7 && !tnr_cancel_finalizer(self, NULL));
    assert_ok(tnr_mutex_unlock(self, &mutex));
    free(buffer);
    assert_ok(tnr_add_foreign_bytes(self, -(ptrdiff_t)MB));
    finalized++;
}

static void make_owners_of_buffers(tnr_thread *self)
{
    for (int i = 0; i < 2000; i++) {
        assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
        require(tnr_finalize(self, new_node(self, NULL, 7), finalize_under_lock, malloc(16)));
        assert_ok(tnr_add_foreign_bytes(self, MB));
        assert_ok(tnr_mutex_unlock(self, &mutex));
    }
}

TEST(foreign_memory_brings_collections_on_and_finalizers_run_on_their_own_thread)
{
    finalized = 0;
    elsewhere(make_owners_of_buffers);
    assert_true(collection_count() >= 10);
    collect(TNR_COLLECT_FULL);
    while (finalized < 2000)
        sched_yield();
    assert_int_equal(tnr_get_statistics().foreign_bytes, 0);
}

static void count_slowly(tnr_thread *self, void *object, void *data)
{
    (void)object, (void)data;
    assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
    assert_ok(tnr_sleep_until(self, tnr_after(TNR_MILLISECOND)));
    assert_ok(tnr_mutex_unlock(self, &mutex));
    require(tnr_thread_exit(self, NULL) == TNR_WRONG_STATE);
    finalized++;
}

static long allocate_finalized_buffers(long count)
{
    for (long i = 0; i < count; i++) {
        void *buffer = tnr_alloc_sized(tnr_self(), TNR_BYTES, MB);
        if (!buffer || !tnr_finalize(tnr_self(), buffer, count_slowly, NULL))
            return i;
    }
    return count;
}

static void *allocate_on_thread(tnr_thread *self, void *unused)
{
    (void)self;
    require(allocate_finalized_buffers(100) == 100);
    return unused;
}

TEST(an_allocation_waits_for_finalizers_unless_they_wait_for_it)
{
    start_with((tnr_options){.max_heap = 16 * MB});
    finalized = 0;
    tnr_thread *threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = spawn(allocate_on_thread, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join(threads[i]);
    assert_true(finalized > 380);
    assert_ok(tnr_mutex_lock(main_thread, &mutex, TNR_FOREVER));
    assert_true(allocate_finalized_buffers(200) < 16);
    assert_error(TNR_NO_MEMORY, "max_heap");
    assert_ok(tnr_mutex_unlock(main_thread, &mutex));
}

enum {
    WATCHED_NODES = 50000
};

static uint8_t times_finalized[WATCHED_NODES];

static void count_by_value(tnr_thread *self, void *object, void *data)
{
    (void)self;
    require(((node *)object)->value == ((node *)data)->value);
    times_finalized[((node *)object)->value]++;
}

static void watch_list(tnr_thread *self)
{
    roots[0] = make_list(self, WATCHED_NODES);
    for (node *n = roots[0]; n; n = n->next)
        require(tnr_finalize(self, n, count_by_value, new_node(self, NULL, n->value)));
}

static void drop_every_second(tnr_thread *self)
{
    for (node *n = roots[0]; n && n->next; n = n->next)
        TNR_STORE(self, n->next, n->next->next);
}

static void check_times_finalized(tnr_thread *self)
{
    tnr_run_finalizers(self);
    const node *n = roots[0];
    for (long value = WATCHED_NODES; value-- > 0;) {
        bool alive = n && n->value == value;
        require(times_finalized[value] == !alive);
        n = alive ? n->next : n;
    }
}

TEST(a_concurrent_mark_finds_just_the_dead_among_many_finalizers_even_if_it_is_abandoned)
{
    start_with((tnr_options){.finalize_on_demand = true, .verify = true});
    elsewhere(watch_list);
    for (uint64_t round = 0; round < 12; round++) {
        collect(TNR_COLLECT_FULL);
        elsewhere(drop_every_second);
        collect(TNR_COLLECT_CONCURRENT);
        require(tnr_finalize(main_thread, roots[0], count_by_value, NULL));
        collect(TNR_COLLECT_MINOR);
        if (round % 2)
            assert_ok(tnr_sleep_until(main_thread, tnr_after(round * 100 * TNR_MICROSECOND)));
        collect_to_the_end(round % 2 ? TNR_COLLECT_FULL : TNR_COLLECT_CONCURRENT);
        elsewhere(check_times_finalized);
    }
}

TEST(a_null_weak_reference_reads_as_broken)
{
    assert_true(tnr_weak_is_broken(NULL) && !tnr_weak_get(NULL) && !tnr_weak_value(NULL) &&
                !tnr_weak_note(NULL));
}

TEST(an_untraced_value_and_a_wrong_queue_are_refused)
{
    node *n = new_node(main_thread, NULL, 1);
    tnr_weak *weak = tnr_weak_new(main_thread, n);
    assert_false(tnr_weak_set_value(main_thread, weak, (tnr_value)n));
    assert_error(TNR_INVALID, "TNR_RAW");
    assert_null(tnr_ephemeron_new(
        main_thread, &(tnr_ephemeron_spec){.key_type = TNR_POINTER, .queue = (tnr_weak_queue *)n}));
    assert_error(TNR_INVALID, "not a tnr_weak_queue");
    assert_null(tnr_weak_queue_pop(main_thread, (tnr_weak_queue *)weak));
}

RUN_TESTS(WITH_OPTIONS(keys_that_are_reached_last_keep_all_their_ephemerons),
          WITH_OPTIONS(an_allocation_waits_for_finalizers_unless_they_wait_for_it),
          WITH_OPTIONS(
              a_concurrent_mark_finds_just_the_dead_among_many_finalizers_even_if_it_is_abandoned),
          WITH_RUNTIME(a_null_weak_reference_reads_as_broken),
          WITH_RUNTIME(an_untraced_value_and_a_wrong_queue_are_refused),
          WITH_OPTIONS(a_key_that_only_its_own_value_keeps_dies),
          WITH_OPTIONS(shuffled_chains_of_ephemerons_take_linear_time),
          WITH_RUNTIME(an_identity_hash_is_well_mixed_and_survives_moving),
          WITH_OPTIONS(a_finalizer_runs_once_on_demand_and_may_revive_its_object),
          WITH_RUNTIME(foreign_memory_brings_collections_on_and_finalizers_run_on_their_own_thread))
