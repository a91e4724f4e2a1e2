/* A fiber's life, its stack, and the state that is its own. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

static char trace[16];
static tnr_semaphore gate;
static _Atomic long count;

static void note(char letter)
{
    trace[strlen(trace)] = letter;
}

static bool traced(const char *expected)
{
    bool same = strcmp(trace, expected) == 0;
    memset(trace, 0, sizeof trace);
    return same;
}

static void *extend(tnr_thread *self, void *list)
{
    require(tnr_is_fiber(self) && self == tnr_self());
    return new_node(self, list, ((node *)list)->value + 1);
}

static void *pass_gate(tnr_thread *self, void *result)
{
    count++;
    assert_ok(tnr_semaphore_wait(self, &gate, TNR_FOREVER));
    count--;
    return result;
}

TEST(the_argument_and_the_result_are_roots)
{
    start_with((tnr_options){.stress = 1, .verify = true});
    assert_false(tnr_is_fiber(main_thread));
    tnr_thread *fibers[20];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_fiber(extend, make_list(main_thread, 3));
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        make_garbage(main_thread, 64);
        assert_true(is_list(result_of(fibers[i]), 4));
    }
}

FIBER_TEST(a_fiber_is_joined_once_and_can_be_after_a_deadline)
{
    tnr_thread *fiber = spawn_fiber(pass_gate, &gate);
    assert_fails(tnr_thread_join(self, fiber, tnr_after(TNR_MILLISECOND), NULL), TNR_TIMED_OUT,
                 "a fiber");
    assert_fails(tnr_thread_join(self, self, TNR_FOREVER, NULL), TNR_DEADLOCK, "itself");
    assert_ok(tnr_semaphore_post(self, &gate, 1));
    require(result_of(fiber) == &gate);
    assert_fails(tnr_thread_join(self, fiber, TNR_FOREVER, NULL), TNR_INVALID,
                 "joined or released");
    assert_fails(tnr_thread_release(self, fiber), TNR_INVALID, "joined or released");
}

TEST(bad_arguments_are_named)
{
    tnr_thread *self = main_thread, *fiber;
    assert_fails(tnr_fiber_spawn(self, NULL, NULL, NULL, &fiber), TNR_INVALID, "a function");
    assert_fails(tnr_fiber_spawn(NULL, NULL, extend, NULL, &fiber), TNR_NOT_ATTACHED, "`self`");
    assert_fails(tnr_fiber_spawn(self, &(tnr_fiber_options){.priority = 8}, extend, NULL, &fiber),
                 TNR_INVALID, "from -8 to 7");
    assert_fails(
        tnr_fiber_spawn(self, &(tnr_fiber_options){.stack_size = SIZE_MAX}, extend, NULL, &fiber),
        TNR_INVALID, "the limit is");
    assert_fails(tnr_fiber_spawn(self, &(tnr_fiber_options){.migration = 3}, extend, NULL, &fiber),
                 TNR_INVALID, "tnr_migration");
    assert_fails(tnr_yield_to(self, self), TNR_INVALID, "not a fiber");
    assert_fails(tnr_set_priority(self, 1000, 1), TNR_NO_THREAD, "1000");
    assert_fails(tnr_run_fibers(self), TNR_WRONG_STATE, "hosted_fibers");
}

static void *note_and_yield(tnr_thread *self, void *letter)
{
    note(*(char *)letter);
    assert_ok(tnr_yield(self));
    note(*(char *)letter);
    return NULL;
}

FIBER_TEST(a_yield_goes_to_the_back_and_a_directed_one_picks_who_is_next)
{
    static char letters[] = "abc";
    assert_ok(tnr_withdraw_code(self, (void *)note));
    for (size_t directed = 0; directed < 2; directed++) {
        tnr_thread *fibers[3];
        for (size_t i = 0; i < 3; i++)
            fibers[i] = spawn_fiber(note_and_yield, &letters[i]);
        assert_ok(directed ? tnr_yield_to(self, fibers[2]) : tnr_yield(self));
        note('-');
        assert_ok(tnr_yield(self));
        require(traced(directed ? "cab-cab" : "abc-abc"));
        for (size_t i = 0; i < 3; i++)
            join(fibers[i]);
    }
}

static void *sleep_for(tnr_thread *self, void *milliseconds)
{
    uint64_t deadline = tnr_after((uintptr_t)milliseconds * TNR_MILLISECOND);
    assert_ok(tnr_sleep_until(self, deadline));
    require(tnr_now() >= deadline);
    return NULL;
}

FIBER_TEST(sleeping_holds_up_no_other_fiber_and_never_ends_early)
{
    tnr_thread *sleeper = spawn_fiber(sleep_for, (void *)1000000), *fibers[500];
    for (uintptr_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_fiber(sleep_for, (void *)(i * 7 % 20));
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        join(fibers[i]);
    cancel(sleeper);
}

static tnr_mutex mutex;

static void note_cleanup(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    note('c');
}

static void *hold_and_wait(tnr_thread *self, void *unused)
{
    note('s');
    assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
    tnr_protect(self, pass_gate, note_cleanup, NULL, NULL);
    return unused;
}

FIBER_TEST(cancelling_unwinds_or_keeps_a_fiber_from_beginning)
{
    tnr_thread *fiber = spawn_fiber(hold_and_wait, NULL);
    until(count_waits("a semaphore"));
    cancel(fiber);
    require(traced("sc") && !mutex.owner);
    count = 0;
    cancel(spawn_with((tnr_fiber_options){.priority = -1}, hold_and_wait, NULL));
    require(traced(""));
}

static void *exit_early(tnr_thread *self, void *result)
{
    tnr_thread_exit(self, result);
    return NULL;
}

FIBER_TEST(an_id_names_one_fiber_and_is_never_reused)
{
    tnr_thread *first =
        spawn_with((tnr_fiber_options){.name = "first", .priority = -2}, exit_early, &gate);
    tnr_thread_id id = tnr_thread_id_of(first);
    tnr_thread_info info, infos[16];
    assert_ok(tnr_thread_describe(self, id, &info));
    require(info.is_fiber && info.priority == -2 && strcmp(info.name, "first") == 0);
    size_t listed = tnr_list_threads(self, infos, COUNT_OF(infos)), fibers = 0;
    for (size_t i = 0; i < listed; i++)
        fibers += infos[i].is_fiber;
    require(fibers == 2 && result_of(first) == &gate);

    tnr_thread *second = spawn_fiber(pass_gate, NULL);
    require(second == first && tnr_thread_id_of(second) != id);
    assert_fails(tnr_terminate(self, id), TNR_NO_THREAD, "has ended");
    assert_ok(tnr_thread_describe(self, tnr_thread_id_of(second), &info));
    require(!info.priority && !info.name[0]);
    assert_ok(tnr_semaphore_post(self, &gate, 1));
    join(second);
}

static tnr_variable variable;

static void *keep_own_state(tnr_thread *self, void *argument)
{
    int number = (int)(intptr_t)argument;
    require(tnr_error() == TNR_OK && tnr_variable_get(self, variable) == 99);
    require(tnr_get_float_modes().rounding == TNR_ROUND_UP);
    tnr_set_float_modes((tnr_float_modes){.rounding = (tnr_rounding)(number % 4)});
    tnr_bind(self, variable, (tnr_value)number);
    tnr_throw(self, (tnr_value)number, NULL);
    char message[200];
    snprintf(message, sizeof message, "%s", tnr_error_message());
    errno = number;
    for (int i = 0; i < 100; i++) {
        assert_ok(i % 10 ? tnr_yield(self) : tnr_sleep_until(self, tnr_after(1000)));
        require(errno == number && strcmp(message, tnr_error_message()) == 0);
        require(tnr_variable_get(self, variable) == (tnr_value)number);
        require((int)tnr_get_float_modes().rounding == number % 4);
    }
    return NULL;
}

FIBER_TEST(errno_errors_bindings_and_float_modes_are_each_fibers_own)
{
    assert_ok(tnr_variable_new(self, TNR_VALUE, 99, &variable));
    tnr_set_float_modes((tnr_float_modes){.rounding = TNR_ROUND_UP});
    tnr_thread *fibers[20];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(fibers); i++)
            fibers[i] = spawn_fiber(keep_own_state, (void *)(i + 1));
        for (size_t i = 0; i < COUNT_OF(fibers); i++)
            join(fibers[i]);
    }
}

static NOINLINE __attribute__((no_sanitize_address)) size_t descend(const char *top, size_t bytes)
{
    volatile char frame[256] = {1};
    return (size_t)(top - (char *)frame) < bytes ? descend(top, bytes) + (size_t)frame[0] : 0;
}

static void *use_stack(tnr_thread *self, void *bytes)
{
    (void)self;
    return (void *)descend(__builtin_frame_address(0), (size_t)bytes);
}

static void *overflow_and_recover(tnr_thread *self, void *size)
{
    for (int i = 0; i < 3; i++) {
        tnr_condition trap;
        assert_ok(tnr_try(self, use_stack, size, NULL, &trap));
        require(tnr_try(self, use_stack, (void *)SIZE_MAX, NULL, &trap) == TNR_THROWN);
        require(trap.type == TNR_STACK_OVERFLOW);
        collect(TNR_COLLECT_FULL);
        assert_ok(tnr_yield(self));
    }
    return NULL;
}

FIBER_TEST(a_stack_has_the_size_asked_for_and_its_overflow_is_a_condition)
{
    assert_ok(tnr_enable_traps(self, TNR_TRAP_ALL));
    static const size_t sizes[] = {1, 16 * KB, 100 * KB, 0, 0, 20 * MB};
    tnr_thread *fibers[COUNT_OF(sizes)];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            fibers[i] = spawn_with((tnr_fiber_options){.stack_size = sizes[i]},
                                   overflow_and_recover, (void *)(sizes[i] ? sizes[i] : 256 * KB));
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            join(fibers[i]);
    }
}

static void overrun(void)
{
    signal(SIGSEGV, SIG_DFL);
    spawn_fiber(pass_gate, NULL); /* whose stack is the next one down */
    join(spawn_fiber(use_stack, (void *)(400 * KB)));
}

TEST(without_traps_an_overflow_hits_the_guard)
{
    char output[256];
    assert_int_equal(run_in_child(overrun, output, sizeof output), -SIGSEGV);
}

static void *time_out(tnr_thread *self, void *body)
{
    require(tnr_with_timeout(self, TNR_MILLISECOND, *(tnr_function **)body, NULL, NULL) ==
            TNR_TIMED_OUT);
    return NULL;
}

FIBER_TEST(a_timeout_ends_a_loop_or_a_wait)
{
    tnr_function *bodies[] = {spin_forever, pass_gate, spin_forever, pass_gate};
    tnr_thread *fibers[COUNT_OF(bodies)];
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        fibers[i] = spawn_fiber(time_out, &bodies[i]);
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        join(fibers[i]);
    count = 0;
}

static void count_interrupt(tnr_thread *self, void *list)
{
    (void)self;
    require(is_list(list, 2));
    count++;
}

FIBER_TEST(an_interrupt_that_races_with_the_end_runs_once_or_is_refused)
{
    long sent = 0;
    for (int i = 0; i < SCALED(20000); i++) {
        tnr_thread *fiber = spawn_with((tnr_fiber_options){.priority = 1}, use_stack,
                                       (void *)((size_t)i % 64 * KB));
        tnr_thread_id id = tnr_thread_id_of(fiber);
        for (int j = 0;
             j < 1000 && tnr_interrupt(self, id, count_interrupt, make_list(self, 2)) == TNR_OK;
             j++)
            sent++;
        join(fiber);
        require(count == sent);
    }
    count = 0;
}

TEST(shutdown_waits_for_no_fiber_but_names_them)
{
    tnr_thread *fiber = spawn_fiber(pass_gate, NULL);
    assert_fails(tnr_shutdown(main_thread), TNR_WRONG_STATE, "not been joined: there are 1");
    assert_ok(tnr_semaphore_post(main_thread, &gate, 1));
    join(fiber);
}

TEST(parked_fibers_take_a_page_each_and_give_it_back)
{
    long total = SCALED(100000);
    size_t before = resident_bytes();
    for (long i = 0; i < total; i++) {
        if (tnr_fiber_spawn(main_thread, NULL, pass_gate, NULL, NULL) != TNR_OK) {
            assert_error(TNR_NO_MEMORY, "vm.max_map_count");
            total = i;
        }
    }
    until(count == total);
    size_t parked = resident_bytes() - before;
    assert_true(is_under_sanitizer() || parked < (size_t)total * (size_t)getpagesize() / 8 * 9);
    make_garbage(main_thread, 50 * MB);
    assert_ok(tnr_semaphore_post(main_thread, &gate, (size_t)total));
    until(tnr_list_threads(main_thread, NULL, 0) <= 2 + tnr_worker_count());
    until(is_under_sanitizer() || resident_bytes() < before + parked / 3);
    assert_ptr_equal(result_of(spawn_fiber(exit_early, &gate)), &gate);
}

static long kernel_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static uint64_t processor_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * TNR_SECOND + (uint64_t)used.tv_nsec;
}

FIBER_TEST(idle_workers_sleep)
{
    sleep_for(self, (void *)50);
    long switches = kernel_switches();
    uint64_t used = processor_time();
    sleep_for(self, (void *)300);
    require(kernel_switches() - switches < 40 && processor_time() - used < 100 * TNR_MILLISECOND);
}

static tnr_channel *channel;

static void *receive(tnr_thread *self, void *unused)
{
    tnr_channel_receive(self, channel, NULL, TNR_FOREVER);
    return unused;
}

static void go_on_in_child(void)
{
    tnr_thread *self = tnr_self();
    tnr_value value;
    assert_ok(tnr_channel_send(self, channel, 7, 0)); /* not to the parent's receiver */
    require(tnr_channel_receive(self, channel, &value, 0) == TNR_OK && value == 7);
    node *list = make_list(self, 3);
    atomic_bool started = false;
    tnr_thread *spinner = spawn_fiber(spin_forever, &started);
    until(started);
    collect(TNR_COLLECT_COMPACT);
    require(is_list(result_of(spawn_fiber(extend, list)), 4));
    cancel(spinner);
}

static void fork_and_check(tnr_thread *self)
{
    char output[512];
    tnr_foreign_begin(self);
    int status = run_in_child(go_on_in_child, output, sizeof output);
    tnr_foreign_end(self);
    print_message("%s", output);
    require(status == 0);
}

static void *call_fork(void *unused)
{
    return fork() ? &gate : unused;
}

static void fork_in_blocking_call(tnr_thread *self)
{
    if (!tnr_call_blocking(self, call_fork, NULL)) {
        go_on_in_child();
        _exit(0);
    }
    int status;
    require(wait(&status) > 0 && status == 0);
}

TEST(a_child_has_the_thread_or_fiber_that_forked_and_can_spawn_more)
{
    channel = tnr_channel_new(main_thread, TNR_RAW, 1);
    roots[0] = (node *)channel;
    tnr_thread *receiver = spawn_fiber(receive, NULL), *spinner = spawn_fiber(spin_forever, NULL);
    until(count_waits("a channel"));
    fork_and_check(main_thread);
    in_fiber(fork_and_check);
    cancel(spinner);
    in_fiber(fork_in_blocking_call);
    cancel(receiver);
}

/* The leak checker would find what the first thread's own variables held. */
static void skip_other_exit_handlers(void)
{
    _exit(0);
}

static void *hold_mutex(tnr_thread *self, void *unused)
{
    assert_ok(tnr_mutex_lock(self, &mutex, 0));
    assert_ok(tnr_semaphore_wait(self, &gate, TNR_FOREVER));
    return unused;
}

static void *fork_and_return(tnr_thread *self, void *unused)
{
    until(count_waits("a semaphore") && count_waits("the end") == 2);
    int status = 0;
    if (fork()) {
        require(wait(&status) > 0 && status == 0);
        return unused;
    }
    atexit(skip_other_exit_handlers);
    assert_ok(tnr_semaphore_post(self, &gate, 1));
    join(spawn_fiber(exit_early, NULL));
    require(tnr_mutex_lock(self, &mutex, tnr_after(20 * TNR_MILLISECOND)) == TNR_TIMED_OUT);
    return unused;
}

FIBER_TEST(neither_a_loan_nor_a_join_runs_a_fiber_that_the_fork_left_behind)
{
    pid_t parent = getpid();
    tnr_thread *holder = spawn_with((tnr_fiber_options){.priority = -1}, hold_mutex, NULL);
    join(spawn_fiber(fork_and_return, NULL));
    require(getpid() == parent);
    cancel(holder);
}

static void *outlive_main(tnr_thread *self, void *unused)
{
    sleep_for(self, (void *)700);
    dprintf(STDERR_FILENO, "outlived");
    return unused;
}

static void leave_a_fiber_running(void)
{
    atexit(skip_other_exit_handlers);
    assert_ok(tnr_fiber_spawn(main_thread, NULL, outlive_main, NULL, NULL));
    pthread_exit(NULL);
}

TEST(the_process_ends_with_its_last_fiber)
{
    char output[256];
    int status = run_in_child(leave_a_fiber_running, output, sizeof output);
    assert_int_equal(status, 0);
    assert_non_null(strstr(output, "outlived"));
}

RUN_TESTS(ON_ONE_WORKER(neither_a_loan_nor_a_join_runs_a_fiber_that_the_fork_left_behind),
          WITH_OPTIONS(the_argument_and_the_result_are_roots),
          ON_ONE_WORKER(a_fiber_is_joined_once_and_can_be_after_a_deadline),
          WITH_RUNTIME(bad_arguments_are_named),
          ON_ONE_WORKER(a_yield_goes_to_the_back_and_a_directed_one_picks_who_is_next),
          ON_ONE_WORKER(sleeping_holds_up_no_other_fiber_and_never_ends_early),
          ON_ONE_WORKER(cancelling_unwinds_or_keeps_a_fiber_from_beginning),
          ON_ONE_WORKER(an_id_names_one_fiber_and_is_never_reused),
          ON_TWO_WORKERS(errno_errors_bindings_and_float_modes_are_each_fibers_own),
          ON_TWO_WORKERS(a_stack_has_the_size_asked_for_and_its_overflow_is_a_condition),
          WITH_RUNTIME(without_traps_an_overflow_hits_the_guard),
          ON_ONE_WORKER(a_timeout_ends_a_loop_or_a_wait),
          ON_TWO_WORKERS(an_interrupt_that_races_with_the_end_runs_once_or_is_refused),
          WITH_RUNTIME(shutdown_waits_for_no_fiber_but_names_them),
          ON_TWO_WORKERS(parked_fibers_take_a_page_each_and_give_it_back),
          ON_TWO_WORKERS(idle_workers_sleep),
          ON_TWO_WORKERS(a_child_has_the_thread_or_fiber_that_forked_and_can_spawn_more),
          WITH_RUNTIME(the_process_ends_with_its_last_fiber))
