/* Threads coming, going and blocking. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "stepper.h"
#include "support.h"

static sem_t go;
static atomic_bool done;

static void *extend_list(tnr_thread *self, void *list)
{
    await(self, &go);
    return new_node(self, list, 3);
}

static tnr_thread *extender;

static void spawn_extender(tnr_thread *self)
{
    extender = spawn(extend_list, make_list(self, 3));
}

TEST(a_threads_argument_and_result_are_roots)
{
    start_with((tnr_options){.stress = UINT32_MAX});
    elsewhere(spawn_extender);
    collect(TNR_COLLECT_COMPACT);
    sem_post(&go);
    for (int round = 0; round < 100; round++)
        collect(TNR_COLLECT_COMPACT);
    void *result;
    assert_ok(tnr_thread_join(main_thread, extender, TNR_FOREVER, &result));
    assert_true(is_list(result, 4));
    assert_fails(tnr_thread_join(main_thread, extender, TNR_FOREVER, NULL), TNR_INVALID, "joined");
    assert_fails(tnr_thread_join(main_thread, main_thread, TNR_FOREVER, NULL), TNR_DEADLOCK,
                 "itself");
}

static void *use_stack(tnr_thread *self, void *bytes)
{
    volatile char *room = __builtin_alloca((size_t)bytes);
    for (size_t at = (size_t)bytes; at >= KB; at -= KB)
        room[at - 1] = 1;
    node *list = make_list(self, 100);
    collect(TNR_COLLECT_COMPACT);
    return is_list(list, 100) ? bytes : NULL;
}

TEST(a_thread_can_use_all_of_the_stack_it_asked_for)
{
    static const size_t sizes[] = {1, 20 * KB, 64 * MB};
    tnr_thread *thread;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        void *result;
        assert_ok(tnr_thread_spawn(main_thread, &(tnr_thread_options){.stack_size = sizes[i]},
                                   use_stack, (void *)sizes[i], &thread));
        assert_ok(tnr_thread_join(main_thread, thread, TNR_FOREVER, &result));
        assert_int_equal((size_t)result, sizes[i]);
    }
    assert_fails(tnr_thread_spawn(main_thread, &(tnr_thread_options){.stack_size = SIZE_MAX},
                                  use_stack, NULL, &thread),
                 TNR_NO_MEMORY, "stack of");
}

static void *check_own_list(tnr_thread *self, void *unused)
{
    node *list = make_list(self, 300);
    make_garbage(self, 16 * KB);
    require(is_list(list, 300));
    return unused;
}

static void *exit_thread(void *unused)
{
    pthread_exit(unused);
}

/* Leaves in one of three ways. */
static void *visit(void *way)
{
    tnr_thread *self, *again;
    assert_ok(tnr_thread_attach(&self));
    assert_ok(tnr_thread_attach(&again));
    assert_ok(tnr_thread_detach(again));
    require(again == self && tnr_self() == self);
    check_own_list(self, NULL);
    if ((uintptr_t)way == 0)
        assert_ok(tnr_thread_detach(self));
    else if ((uintptr_t)way == 1)
        tnr_call_blocking(self, exit_thread, NULL);
    return NULL;
}

static void *collect_until_done(tnr_thread *self, void *unused)
{
    for (unsigned round = 0; !done; round++)
        assert_ok(tnr_collect(self, (tnr_collection)(round % 3)));
    return unused;
}

TEST(threads_come_and_go_while_another_collects_without_pause)
{
    done = false;
    tnr_thread *collector = spawn(collect_until_done, NULL);
    for (uintptr_t round = 0; round < 300; round++) {
        pthread_t foreign;
        assert_int_equal(pthread_create(&foreign, NULL, visit, (void *)(round % 3)), 0);
        join(spawn(check_own_list, NULL));
        assert_int_equal(pthread_join(foreign, NULL), 0);
    }
    done = true;
    join(collector);
}

static void *wait_to_go(tnr_thread *self, void *unused)
{
    await(self, &go);
    require(tnr_thread_detach(self) == TNR_WRONG_STATE);
    return unused;
}

TEST(shutdown_refuses_until_a_released_thread_has_ended)
{
    tnr_thread *thread = spawn(wait_to_go, NULL);
    assert_ok(tnr_thread_release(main_thread, thread));
    assert_fails(tnr_thread_join(main_thread, thread, TNR_FOREVER, NULL), TNR_INVALID, "released");
    assert_fails(tnr_shutdown(main_thread), TNR_WRONG_STATE, "there are 1");
    sem_post(&go);
    while (tnr_shutdown(main_thread) != TNR_OK)
        sched_yield();
    tnr_thread *self;
    assert_fails(tnr_thread_attach(&self), TNR_WRONG_STATE, "tnr_start");
}

static void *poll_briefly(void *unused)
{
    require(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, NULL) == 0);
    errno = EDOM;
    return unused;
}

TEST(no_signal_reaches_a_blocking_call)
{
    done = false;
    tnr_thread *collector = spawn(collect_until_done, NULL);
    while (collection_count() < 20000) {
        errno = 0;
        tnr_call_blocking(main_thread, poll_briefly, NULL);
        assert_int_equal(errno, EDOM);
        for (volatile uint64_t spin = collection_count() % 4000; spin; spin--)
            continue;
    }
    done = true;
    join(collector);
}

static void *collect_once(tnr_thread *self, void *unused)
{
    await(self, &go);
    collect(TNR_COLLECT_MINOR);
    return unused;
}

static void *count_collections(void *unused)
{
    (void)unused;
    return (void *)(uintptr_t)collection_count();
}

/* Blocking the signal holds it on its way. If the call began now, it would land there. */
TEST(a_blocking_call_waits_out_a_stop_whose_signal_is_on_its_way)
{
    tnr_thread *collector = spawn(collect_once, NULL);
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    sem_post(&go);
    await_pending(SIGURG);
    void *collections = tnr_call_blocking(main_thread, count_collections, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    join(collector);
    assert_int_equal((uintptr_t)collections, 1);
}

static int pipe_ends[2];

static void *read_into(void *buffer)
{
    sem_post(&go);
    require(read(pipe_ends[0], (char *)buffer + offsetof(node, value), sizeof(long)) ==
            sizeof(long));
    return NULL;
}

static void *read_node(tnr_thread *self, void *unused)
{
    roots[0] = new_node(self, NULL, 0);
    tnr_call_blocking(self, read_into, roots[0]);
    return unused;
}

TEST(the_argument_of_a_blocking_call_stays_in_place)
{
    assert_int_equal(pipe(pipe_ends), 0);
    tnr_thread *reader = spawn(read_node, NULL);
    await(main_thread, &go);
    collect(TNR_COLLECT_COMPACT);
    assert_int_equal(write(pipe_ends[1], &(long){77}, sizeof(long)), sizeof(long));
    join(reader);
    assert_int_equal(roots[0]->value, 77);
}

static void *allocate_inside(void *self)
{
    require(!new_node(self, NULL, 0));
    assert_error(TNR_WRONG_STATE, "blocking call");
    require(tnr_call_unblocked(self, use_stack, (void *)KB));
    require(!new_node(self, NULL, 0));
    return self;
}

static void *make_five(tnr_thread *self, void *unused)
{
    (void)unused;
    return make_list(self, 5);
}

static void *return_reference(void *self)
{
    void *list = tnr_call_unblocked(self, make_five, NULL);
    for (uint64_t until = collection_count() + 6; collection_count() < until;)
        sched_yield();
    return list;
}

TEST(a_reference_can_be_returned_through_a_blocking_call)
{
    start_with((tnr_options){.stress = UINT32_MAX});
    done = false;
    tnr_thread *collector = spawn(collect_until_done, NULL);
    assert_true(is_list(tnr_call_blocking(main_thread, return_reference, main_thread), 5));
    done = true;
    join(collector);
}

TEST(a_blocking_call_must_step_out_to_allocate)
{
    node *list = make_list(main_thread, 10);
    assert_ptr_equal(tnr_call_blocking(main_thread, allocate_inside, main_thread), main_thread);
    assert_true(is_list(new_node(main_thread, list, 10), 11));
}

int main(void)
{
    sem_init(&go, 0, 0);
    const struct CMUnitTest tests[] = {
        WITH_OPTIONS(a_threads_argument_and_result_are_roots),
        WITH_RUNTIME(a_thread_can_use_all_of_the_stack_it_asked_for),
        WITH_RUNTIME(threads_come_and_go_while_another_collects_without_pause),
        WITH_RUNTIME(shutdown_refuses_until_a_released_thread_has_ended),
        WITH_RUNTIME(no_signal_reaches_a_blocking_call),
        WITH_RUNTIME(a_blocking_call_waits_out_a_stop_whose_signal_is_on_its_way),
        WITH_OPTIONS(a_reference_can_be_returned_through_a_blocking_call),
        WITH_RUNTIME(the_argument_of_a_blocking_call_stays_in_place),
        WITH_RUNTIME(a_blocking_call_must_step_out_to_allocate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
