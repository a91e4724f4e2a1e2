/* Threads mutate one graph at random, and mirror each step in a shadow outside the heap. Each
 * changes only its own objects, but links them to those that the others publish. */
#include <pthread.h>
#include <stdlib.h>

#include "support.h"

enum {
    THREADS = 4,
    OWN_ROOTS = 64,
    MAX_SLOTS = 40000,
    REFERENCE_TAG = 3
};

/* Every kind has this shape. */
typedef struct {
    uintptr_t header;
    struct shadow *shadow;
    uintptr_t slots[];
} object;

typedef enum {
    FIXED,
    ARRAY,
    TAGGED,
    BY_HEADER,
    AMBIGUOUS,
    BY_CALLBACK,
    STAYS,
    SHAPES
} shape;

typedef struct shadow {
    shape shape;
    size_t owner, count;
    const object *seen_at; /* in this check */
    unsigned seen_in;
    struct shadow *made_before;
    struct shadow *slots[];
} shadow;

typedef struct {
    size_t number;
    uint64_t random;
    shadow *made;
    object *roots[OWN_ROOTS];
    shadow *shadow_roots[OWN_ROOTS];
} mutator;

static tnr_kind kinds[SHAPES];
static mutator mutators[THREADS];
static pthread_barrier_t barrier;
static long steps, rounds;
static bool plain_stores, concurrently;

static void trace_slots(tnr_visitor *visitor, void *cell, size_t size, void *data)
{
    (void)data;
    for (size_t i = 0; i < (size - sizeof(object)) / sizeof(uintptr_t); i++)
        tnr_visit(visitor, &((object *)cell)->slots[i]);
}

static void define_kinds(void)
{
    const size_t word = sizeof(uintptr_t);
    const tnr_field slot = {0, word, TNR_POINTER}, two = {sizeof(object), 2 * word, TNR_POINTER};
    const tnr_layout layouts[BY_HEADER + 1] = {
        [BY_HEADER] = {sizeof(object), NULL, 0, word, &slot, 1}};
    kinds[FIXED] = tnr_kind_define(&(tnr_kind_spec){
        .layout = {.size = sizeof(object) + 2 * word, &two, 1}, .mobility = TNR_MOVES});
    kinds[ARRAY] = TNR_ARRAY_KIND_AS(TNR_MOVES, object, slots, TNR_POINTER);
    kinds[TAGGED] = TNR_ARRAY_KIND_AS(TNR_MOVES, object, slots, TNR_VALUE);
    kinds[BY_HEADER] = tnr_kind_define(
        &(tnr_kind_spec){.header = {0, 0, 8, layouts, COUNT_OF(layouts)}, .mobility = TNR_MOVES});
    kinds[AMBIGUOUS] = TNR_ARRAY_KIND_AS(TNR_MOVES, object, slots, TNR_AMBIGUOUS);
    kinds[BY_CALLBACK] =
        tnr_kind_define(&(tnr_kind_spec){.layout = {.size = sizeof(object), .element_size = word},
                                         .trace = trace_slots,
                                         .trace_is_pure = true,
                                         .mobility = TNR_MOVES});
    kinds[STAYS] = TNR_ARRAY_KIND(object, slots, TNR_POINTER);
}

static size_t pick(mutator *m, size_t count)
{
    return (size_t)(next_random(&m->random) % count);
}

static object *load(const object *o, size_t index)
{
    uintptr_t slot = __atomic_load_n(&TNR_AT(o->slots, index), __ATOMIC_ACQUIRE);
    return tnr_object_start((void *)slot);
}

static void store(tnr_thread *self, mutator *m, object *o, size_t index, const object *target)
{
    uintptr_t offset = o->shadow->shape == TAGGED ? REFERENCE_TAG : pick(m, 2) * sizeof(uintptr_t);
    uintptr_t value = target ? (uintptr_t)target + offset : 0;
    if (plain_stores)
        __atomic_store_n(&TNR_AT(o->slots, index), value, __ATOMIC_RELEASE);
    else
        tnr_store_value(self, &TNR_AT(o->slots, index), value);
    o->shadow->slots[index] = target ? target->shadow : NULL;
}

static object *create(tnr_thread *self, mutator *m)
{
    shape s = pick(m, 2) ? FIXED : (shape)pick(m, SHAPES);
    size_t most = pick(m, 2000) == 0 ? MAX_SLOTS : pick(m, 30) == 0 ? 300 : 6;
    size_t count = s == FIXED ? 2 : 1 + pick(m, most);
    shadow *twin = calloc(1, sizeof *twin + count * sizeof(shadow *));
    object *o = TNR_NEW_ARRAY(self, kinds[s], object, slots, count);
    require(twin && o);
    *twin = (shadow){.shape = s, .owner = m->number, .count = count, .made_before = m->made};
    o->header = s;
    o->shadow = m->made = twin;
    return o;
}

static object *wander(mutator *m, mutator *from)
{
    object *o = __atomic_load_n(&from->roots[pick(m, OWN_ROOTS)], __ATOMIC_ACQUIRE);
    for (size_t hops = pick(m, 12); o && hops; hops--) {
        require(tnr_kind_of(o) == kinds[o->shadow->shape] && o->header == o->shadow->shape);
        object *next = load(o, pick(m, o->shadow->count));
        o = next ? next : o;
    }
    return o;
}

static void step(tnr_thread *self, mutator *m)
{
    size_t choice = pick(m, 100);
    object *target = choice < 70   ? create(self, m)
                     : choice < 98 ? wander(m, &mutators[pick(m, THREADS)])
                                   : NULL;
    if (choice < 35)
        store(self, m, target, pick(m, target->shadow->count), wander(m, m));
    object *holder = wander(m, m);
    if (holder && holder->shadow->owner == m->number && pick(m, 200)) {
        store(self, m, holder, pick(m, holder->shadow->count), target);
    } else if (!holder || !pick(m, 10)) {
        size_t index = pick(m, OWN_ROOTS);
        __atomic_store_n(&m->roots[index], target, __ATOMIC_RELEASE);
        m->shadow_roots[index] = target ? target->shadow : NULL;
    }
}

/* No collection runs during this, so addresses can wait in memory from malloc. */
static void compare(unsigned check)
{
    size_t count = 0, capacity = MB, reached = 0;
    const object **pending = malloc(capacity * sizeof(object *));
    require(pending);
    tnr_atomic_begin(tnr_self());
    for (const mutator *m = mutators; m < mutators + THREADS; m++) {
        for (size_t i = 0; i < OWN_ROOTS; i++) {
            require((m->roots[i] ? m->roots[i]->shadow : NULL) == m->shadow_roots[i]);
            pending[count++] = m->roots[i];
        }
    }
    while (count) {
        const object *o = pending[--count];
        if (!o)
            continue;
        shadow *twin = o->shadow;
        require(twin->seen_in != check || twin->seen_at == o); /* it was not copied twice */
        if (twin->seen_in == check)
            continue;
        twin->seen_in = check;
        twin->seen_at = o;
        reached++;
        for (size_t i = 0; i < twin->count; i++) {
            const object *target = load(o, i);
            require((target ? target->shadow : NULL) == twin->slots[i] && count < capacity);
            if (target)
                pending[count++] = target;
        }
    }
    tnr_atomic_end(tnr_self());
    require(reached > 0);
    free(pending);
}

static void *meet(void *unused)
{
    pthread_barrier_wait(&barrier);
    return unused;
}

/* Each round lasts until a concurrent collection has ended in it. */
static bool awaits_cycle(uint64_t cycles_before)
{
    tnr_statistics now = tnr_get_statistics();
    return concurrently && (!plain_stores || now.tracks_pages) &&
           now.concurrent_collections == cycles_before;
}

static void *mutate(tnr_thread *self, void *argument)
{
    mutator *m = argument;
    for (long round = 0; round < rounds; round++) {
        uint64_t cycles = tnr_get_statistics().concurrent_collections;
        for (long i = 0; i < steps || awaits_cycle(cycles); i++) {
            step(self, m);
            if (concurrently && i % 500 == 0)
                collect(TNR_COLLECT_CONCURRENT);
            else if (!concurrently && !pick(m, (size_t)steps))
                collect((tnr_collection)pick(m, 3));
        }
        tnr_call_blocking(self, meet, NULL);
        if (m->number == 0) {
            collect(concurrently && round != 2 ? TNR_COLLECT_MINOR : (tnr_collection)(round % 3));
            compare((unsigned)round + 1);
        }
        tnr_call_blocking(self, meet, NULL);
    }
    return NULL;
}

static void run(tnr_options options, long round_count, long step_count)
{
    options.tagging = tnr_low_tags(2, 1 << REFERENCE_TAG);
    start_with(options);
    define_kinds();
    rounds = round_count;
    steps = step_count;
    plain_stores = options.no_barrier;
    concurrently = options.pause_us != 0;
    pthread_barrier_init(&barrier, NULL, THREADS);
    uint64_t seed = test_seed();
    for (size_t i = 0; i < THREADS; i++) {
        mutators[i] = (mutator){.number = i, .random = next_random(&seed)};
        assert_ok(tnr_add_roots(main_thread, mutators[i].roots, sizeof(object *[OWN_ROOTS]),
                                TNR_POINTER));
    }
    tnr_thread *threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = spawn(mutate, &mutators[i]);
    for (size_t i = 0; i < THREADS; i++)
        join(threads[i]);
    tnr_statistics statistics = tnr_get_statistics();
    assert_true(statistics.minor_collections && statistics.full_collections &&
                statistics.moved_bytes);
    assert_true(!concurrently || statistics.concurrent_collections > 3 ||
                (plain_stores && !statistics.tracks_pages));
    for (size_t i = 0; i < THREADS; i++) {
        for (shadow *twin = mutators[i].made, *next; twin; twin = next) {
            next = twin->made_before;
            free(twin);
        }
    }
}

TEST(the_graph_matches_on_default_settings)
{
    run((tnr_options){0}, 6, 100000);
}

TEST(the_graph_matches_with_a_tiny_nursery_and_many_tracers)
{
    run((tnr_options){.nursery = 32 * KB, .tracers = 6, .verify = true}, 9, 8000);
}

TEST(the_graph_matches_under_stress)
{
    run((tnr_options){.stress = 17, .verify = true}, 6, 700);
}

/* The verifier is the second mark: after each concurrent one it looks for anything that was missed.
 */
TEST(a_concurrent_mark_misses_nothing_with_the_barrier)
{
    run((tnr_options){.pause_us = 20, .verify = true}, 6, 10000);
}

TEST(a_concurrent_mark_misses_nothing_with_the_kernels_dirty_bits)
{
    run((tnr_options){.pause_us = 20, .verify = true, .no_barrier = true}, 6, 10000);
}

TEST(the_graph_matches_with_neither)
{
    run((tnr_options){.pause_us = 20, .no_barrier = true, .no_page_tracking = true}, 6, 10000);
}

RUN_TESTS(WITH_OPTIONS(a_concurrent_mark_misses_nothing_with_the_barrier),
          WITH_OPTIONS(a_concurrent_mark_misses_nothing_with_the_kernels_dirty_bits),
          WITH_OPTIONS(the_graph_matches_with_neither),
          WITH_OPTIONS(the_graph_matches_on_default_settings),
          WITH_OPTIONS(the_graph_matches_with_a_tiny_nursery_and_many_tracers),
          WITH_OPTIONS(the_graph_matches_under_stress))
