/* A moving collection at each instruction of exact code: prologues, markers and epilogues too. */
#include <signal.h>

#include <tenure/exact.h>

#include "stepper.h"
#include "support.h"

static sem_t start, finished;
static atomic_bool done;

static void *collect_on_request(tnr_thread *self, void *unused)
{
    for (await(self, &start); !done; await(self, &start)) {
        /* One that was asked for would begin with a stop that only walks. */
        for (uint64_t before = collection_count(); collection_count() == before;)
            new_node(self, NULL, -1);
        sem_post(&finished);
    }
    return unused;
}

static void request_collection(void)
{
    sem_post(&start);
    await_pending(SIGURG);
}

static node *interleave(tnr_thread *self, node *a, node *b)
{
    node *rest, *first;
    if (!a)
        return b;
    TNR_CALL(rest, interleave, (self, b, a->next), a, b);
    TNR_MAKE(first, self, node_kind, node, (rest, a->value + (b ? b->value : 0)), rest, a, b);
    return first;
}

static void sequence(void)
{
    node *a = roots[0], *b = roots[1], *result;
    roots[0] = roots[1] = NULL;
    TNR_CALL(result, interleave, (main_thread, a, b), a, b);
    require(is_list(a, 2) && is_list(b, 2) && result->value == 2 && result->next->value == 1);
}

static void prepare(tnr_thread *self)
{
    roots[0] = make_list(self, 2);
    roots[1] = make_list(self, 2);
}

TEST(exact_code_can_be_stopped_anywhere)
{
    start_with((tnr_options){.nursery = 32 * KB, .verify = true});
    assert_ok(tnr_use_stack_maps(main_thread));
    sem_init(&start, 0, 0);
    sem_init(&finished, 0, 0);
    tnr_thread *collector = spawn(collect_on_request, NULL);
    long steps = 0;
    for (bool happened = true; happened; steps++) {
        elsewhere(prepare);
        new_node(main_thread, NULL, 0);
        happened = run_with_event_at(steps, sequence, request_collection);
        if (happened)
            await(main_thread, &finished);
    }
    print_message("%ld instructions\n", steps);
    assert_true(steps > 200 && (is_under_sanitizer() || tnr_get_statistics().exact_frames > 200));
    done = true;
    sem_post(&start);
    join(collector);
}

RUN_TESTS(WITH_OPTIONS(exact_code_can_be_stopped_anywhere))
