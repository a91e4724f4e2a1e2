/* A moving collection at each instruction of each sequence that a signal could split. Stress mode
 * would send everything down the slow path, so the verifier is what finds the damage. */
#include <signal.h>
#include <string.h>

#include "stepper.h"
#include "support.h"

static sem_t start, finished;
static atomic_bool done;
static tnr_collection collection;
static void (*collector_first)(tnr_thread *self);

static void *collect_on_request(tnr_thread *self, void *unused)
{
    for (await(self, &start); !done; await(self, &start)) {
        if (collector_first)
            elsewhere(collector_first);
        collect(collection);
        sem_post(&finished);
    }
    return unused;
}

static void request_collection(void)
{
    sem_post(&start);
    await_pending(SIGURG);
}

static NOINLINE __attribute__((no_sanitize_address)) void wipe_stack(void)
{
    char below[16 * KB];
    memset(below, 0, sizeof below);
    tnr_keep_alive(below);
}

static struct {
    void (*prepare)(tnr_thread *self); /* on a thread that ends before the sequence */
    void (*warm_up)(void);
    void (*sequence)(void);
    void (*check)(tnr_thread *self);
    long steps;
    bool happened;
} trial;

/* On a thread of its own, so that only the sequence holds what it is working on. */
static void run_trial(tnr_thread *self)
{
    if (trial.warm_up)
        trial.warm_up();
    wipe_stack();
    uint64_t before = collection_count();
    trial.happened = run_with_event_at(trial.steps, trial.sequence, request_collection);
    /* The stop has been acted on, and once. */
    require(collection_count() == before + trial.happened);
    if (trial.happened)
        await(self, &finished);
    assert_ok(tnr_verify(self));
}

static void collect_at_each_instruction(long least_steps)
{
    sem_init(&start, 0, 0);
    sem_init(&finished, 0, 0);
    done = false;
    tnr_thread *collector = spawn(collect_on_request, NULL);
    for (trial.steps = 0, trial.happened = true; trial.happened; trial.steps++) {
        for (int full = 0; full < (trial.steps < 200 ? 2 : 1); full++) {
            collection = full ? TNR_COLLECT_COMPACT : TNR_COLLECT_MINOR;
            elsewhere(trial.prepare);
            elsewhere(run_trial);
            collect(TNR_COLLECT_MINOR);
            make_garbage(main_thread, 4 * KB);
            assert_ok(tnr_verify(main_thread));
            elsewhere(trial.check);
        }
    }
    print_message("%ld instructions\n", trial.steps);
    assert_true(trial.steps >= least_steps);
    done = true;
    sem_post(&start);
    join(collector);
    collector_first = NULL;
}

/* roots[0] is old, and roots[1] is a young list that the sequence takes and must pass on. */
static void prepare(tnr_thread *self)
{
    memset(roots, 0, sizeof roots);
    roots[0] = new_node(self, NULL, 2);
    roots[2] = new_node(self, NULL, 1);
    node *volatile neighbours[] = {roots[0], roots[2]};
    collect(TNR_COLLECT_FULL);
    require(neighbours[0] == roots[0]);
    roots[1] = make_list(self, 2);
}

static node *take_young(void)
{
    return __atomic_exchange_n(&roots[1], NULL, __ATOMIC_SEQ_CST);
}

static void check_list(tnr_thread *self)
{
    (void)self;
    require(is_list(roots[0], 3));
}

static void step_through(void (*warm_up)(void), void (*sequence)(void), long least_steps)
{
    trial = (__typeof__(trial)){prepare, warm_up, sequence, check_list, 0, false};
    collect_at_each_instruction(least_steps);
}

static void open_runs(void)
{
    require(new_node(tnr_self(), NULL, 0) && tnr_alloc(tnr_self(), node_kind));
}

static void allocate_filled(void)
{
    roots[0] = TNR_NEW(tnr_self(), node_kind, node, take_young(), 2);
}

TEST(filled_allocation)
{
    step_through(open_runs, allocate_filled, 15);
}

static void allocate_zeroed(void)
{
    tnr_thread *self = tnr_self();
    node *n = tnr_alloc(self, node_kind);
    require(!n->next && !n->value);
    n->value = 2;
    TNR_STORE(self, n->next, take_young());
    roots[0] = n;
}

TEST(zeroed_allocation_and_its_first_store)
{
    step_through(open_runs, allocate_zeroed, 20);
}

static tnr_kind unused_kind;

static void allocate_first_of_kind(void)
{
    roots[0] = TNR_NEW(tnr_self(), unused_kind, node, take_young(), 2);
}

TEST(allocation_that_needs_a_span)
{
    unused_kind = TNR_KIND(node, next);
    step_through(open_runs, allocate_first_of_kind, 100);
}

static void store_in_old(void)
{
    tnr_thread *self = tnr_self();
    TNR_STORE(self, roots[0]->next, take_young());
}

static void store_in_neighbour(tnr_thread *self)
{
    TNR_STORE(self, roots[2]->next, make_list(self, 1));
}

static void check_both(tnr_thread *self)
{
    check_list(self);
    require(!trial.happened || is_list(roots[2], 2));
}

TEST(the_barrier)
{
    step_through(NULL, store_in_old, 20);
}

TEST(the_barrier_while_another_thread_stores_on_the_same_card)
{
    collector_first = store_in_neighbour;
    trial = (__typeof__(trial)){prepare, NULL, store_in_old, check_both, 0, false};
    collect_at_each_instruction(20);
}

static void copy_into_old(void)
{
    node *young = take_young();
    tnr_copy(tnr_self(), &roots[0]->next, &young, sizeof(node *));
}

TEST(a_bulk_copy)
{
    step_through(NULL, copy_into_old, 30);
}

/* Inside the sections the only reference is in disguise. */
static void hide_in_sections(void)
{
    static volatile uintptr_t hidden;
    tnr_thread *self = tnr_self();
    tnr_atomic_begin(self);
    hidden = disguise(take_young());
    tnr_atomic_begin(self);
    tnr_atomic_end(self);
    TNR_STORE(self, roots[0]->next, (node *)~hidden);
    tnr_atomic_end(self);
}

TEST(nested_sections_and_their_exit)
{
    step_through(NULL, hide_in_sections, 20);
}

static void store_around_handle(void)
{
    tnr_thread *self = tnr_self();
    static tnr_handle *handle;
    handle = tnr_handle_new(self, take_young());
    TNR_STORE(self, roots[0]->next, tnr_handle_get(handle));
    tnr_handle_free(self, handle);
}

TEST(a_handle)
{
    step_through(NULL, store_around_handle, 50);
}

RUN_TESTS(WITH_RUNTIME(filled_allocation), WITH_RUNTIME(zeroed_allocation_and_its_first_store),
          WITH_RUNTIME(allocation_that_needs_a_span), WITH_RUNTIME(the_barrier),
          WITH_RUNTIME(the_barrier_while_another_thread_stores_on_the_same_card),
          WITH_RUNTIME(a_bulk_copy), WITH_RUNTIME(nested_sections_and_their_exit),
          WITH_RUNTIME(a_handle))
