/* Interrupts, termination and timeouts. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

static atomic_bool started, done;
static _Atomic long runs;
static tnr_semaphore never;

static void count_run(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    runs++;
}

static void await_runs(long count)
{
    while (runs < count)
        sched_yield();
}

static void *allocate_forever(tnr_thread *self, void *unused)
{
    for (started = true;;)
        make_garbage(self, MB);
    return unused;
}

static void *wait_forever(tnr_thread *self, void *unused)
{
    started = true;
    tnr_semaphore_wait(self, &never, TNR_FOREVER);
    abort_test("a wait that does not end", __FILE__, __LINE__);
    return unused;
}

static void *sleep_forever(tnr_thread *self, void *unused)
{
    started = true;
    tnr_sleep_until(self, TNR_FOREVER);
    abort_test("a sleep that does not end", __FILE__, __LINE__);
    return unused;
}

static void *collect_forever(tnr_thread *self, void *unused)
{
    (void)self;
    for (started = true;;)
        collect(TNR_COLLECT_COMPACT);
    return unused;
}

static void check_order(tnr_thread *self, void *expected)
{
    require(self == tnr_self() && ((node *)expected)->value == runs);
    make_garbage(self, KB);
    errno = EILSEQ;
    runs++;
}

static void note_cleanup(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    done = true;
}

static void *call_argument(tnr_thread *self, void *function)
{
    return (*(tnr_function **)function)(self, &started);
}

static void *protected_call(tnr_thread *self, void *function)
{
    tnr_protect(self, call_argument, note_cleanup, function, NULL);
    return NULL;
}

static void terminate(tnr_thread *thread)
{
    assert_ok(tnr_terminate(main_thread, tnr_thread_id_of(thread)));
    assert_fails(tnr_thread_join(main_thread, thread, TNR_FOREVER, NULL), TNR_TERMINATED,
                 "terminated");
}

TEST(interrupts_run_once_in_order_whatever_the_thread_is_doing)
{
    tnr_function *activities[] = {spin_forever, allocate_forever, wait_forever, sleep_forever,
                                  collect_forever};
    for (size_t i = 0; i < COUNT_OF(activities); i++) {
        runs = 0;
        started = done = false;
        tnr_thread *thread = spawn(protected_call, &activities[i]);
        tnr_thread_id id = tnr_thread_id_of(thread);
        spin_until(&started);
        for (long sent = 0; sent < 1000; sent++) {
            send_interrupt(thread, check_order, new_node(main_thread, NULL, sent));
            if (sent % 10 == 0)
                await_runs(sent + 1);
        }
        terminate(thread);
        assert_true(done && runs == 1000);
        assert_fails(tnr_interrupt(main_thread, id, count_run, NULL), TNR_NO_THREAD, "has ended");
    }
}

static void use_malloc(tnr_thread *self, void *unused)
{
    void *block = malloc(2000);
    tnr_keep_alive(block);
    free(block);
    count_run(self, unused);
}

static void end_at_safe_place(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    done = true;
}

static void *use_libc_until_done(tnr_thread *self, void *unused)
{
    (void)self;
    for (started = true; !done;) {
        char *text = malloc(2000);
        require(text && snprintf(text, 2000, "%ld", (long)runs) > 0);
        free(text);
    }
    return unused;
}

static tnr_thread *spawn_and_interrupt(tnr_function *work, tnr_interrupt_function *interrupt,
                                       long times)
{
    runs = 0;
    started = done = false;
    tnr_thread *thread = spawn(work, NULL);
    spin_until(&started);
    for (long sent = 1; sent <= times; sent++) {
        send_interrupt(thread, interrupt, NULL);
        await_runs(sent);
    }
    return thread;
}

TEST(an_interrupt_waits_for_libc_to_return)
{
    tnr_thread *thread = spawn_and_interrupt(use_libc_until_done, use_malloc, 40);
    send_interrupt(thread, end_at_safe_place, NULL);
    join(thread);
}

static void interrupt_main_thread(tnr_thread *self)
{
    (void)self;
    send_interrupt(main_thread, count_run, NULL);
}

static void spin_for_retries(void)
{
    for (uint64_t until = tnr_after(3 * TNR_MILLISECOND); tnr_now() < until;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static int compare_slowly(const void *a, const void *b)
{
    if (!atomic_exchange(&started, true)) /* a sanitizer's qsort compares more than once */
        elsewhere(interrupt_main_thread);
    spin_for_retries();
    return *(const int *)a - *(const int *)b;
}

TEST(delivery_waits_for_each_thing_that_holds_it_back)
{
    tnr_thread *self = main_thread;
    runs = 0;
    tnr_disable_interrupts(self);
    tnr_disable_interrupts(self);
    elsewhere(interrupt_main_thread);
    assert_ok(tnr_sleep_until(self, tnr_after(TNR_MILLISECOND)));
    tnr_enable_interrupts(self);
    spin_for_retries();
    assert_int_equal(runs, 0);
    tnr_enable_interrupts(self);
    assert_int_equal(runs, 1);

    int numbers[] = {2, 1};
    started = false;
    tnr_foreign_begin(self);
    qsort(numbers, 2, sizeof(int), compare_slowly);
    assert_int_equal(runs, 1);
    tnr_foreign_end(self);
    assert_int_equal(runs, 2);

    tnr_disable_interrupts(self);
    send_interrupt(self, count_run, NULL);
    tnr_atomic_begin(self);
    tnr_enable_interrupts(self);
    spin_for_retries();
    assert_int_equal(runs, 2);
    tnr_atomic_end(self);
    await_runs(3);

    assert_ok(tnr_withdraw_code(self, (void *)spin_for_retries));
    tnr_disable_interrupts(self);
    send_interrupt(self, count_run, NULL);
    self->interrupts_disabled = 0;
    spin_for_retries();
    make_garbage(self, 8 * MB);
    assert_int_equal(runs, 3);
    tnr_check_interrupts(self);
    assert_int_equal(runs, 4);
    assert_fails(tnr_declare_module(self, (void *)malloc), TNR_INVALID, "contains malloc");
}

static void clobber(tnr_thread *self, void *unused)
{
    volatile long double sum = 0;
    for (int i = 0; i < 10; i++)
        sum += (long double)i / 3;
    errno = EILSEQ;
    tnr_alloc(self, 0);
    require(tnr_get_float_modes().rounding == TNR_ROUND_DOWN && sum > 14 && sum < 16);
    tnr_set_float_modes((tnr_float_modes){0});
    count_run(self, unused);
}

static void *compute(tnr_thread *self, void *unused)
{
    tnr_set_float_modes((tnr_float_modes){.rounding = TNR_ROUND_DOWN});
    tnr_collect(self, (tnr_collection)99);
    errno = ERANGE;
    double plain = 0;
    long double extended = 0;
    long rounds = 0;
    for (started = true; !done; rounds++) {
        plain += 0.5;
        extended += 0.25L;
    }
    require(plain == (double)rounds / 2 && extended == (long double)rounds / 4 && errno == ERANGE);
    require(tnr_get_float_modes().rounding == TNR_ROUND_DOWN);
    assert_error(TNR_INVALID, "99 is not");
    return unused;
}

TEST(an_interrupt_leaves_registers_modes_and_errors_as_they_were)
{
    tnr_thread *thread = spawn_and_interrupt(compute, clobber, 500);
    done = true;
    join(thread);
}

static void *poll_briefly(void *unused)
{
    require(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, NULL) == 0);
    return unused;
}

static void *block_until_done(tnr_thread *self, void *unused)
{
    while (!done) {
        tnr_call_blocking(self, poll_briefly, NULL);
        for (volatile long spin = runs % 3000; spin; spin--)
            continue;
    }
    return unused;
}

TEST(no_interrupt_cuts_a_blocking_call_short)
{
    runs = 0;
    done = false;
    tnr_thread *thread = spawn(block_until_done, NULL);
    for (long sent = 1; sent <= 10000; sent++) {
        send_interrupt(thread, count_run, NULL);
        await_runs(sent);
    }
    done = true;
    join(thread);
}

static void *end_at_once(tnr_thread *self, void *unused)
{
    tnr_disable_interrupts(self);
    return unused;
}

TEST(an_interrupt_that_races_with_the_end_of_its_thread_runs_or_is_refused)
{
    long accepted = 0;
    runs = 0;
    done = false;
    tnr_thread *collector = spawn(collect_forever, NULL);
    for (int round = 0; round < 300; round++) {
        tnr_thread *thread = spawn(end_at_once, NULL);
        for (int sent = 0; sent < 500 && tnr_interrupt(main_thread, tnr_thread_id_of(thread),
                                                       count_run, NULL) == TNR_OK;
             sent++)
            accepted++;
        join(thread);
        assert_int_equal(runs, accepted);
    }
    terminate(collector);
}

static _Atomic tnr_thread_id visitor_id;

static void *attach_and_spin(void *unused)
{
    tnr_thread *self;
    assert_ok(tnr_thread_attach(&self));
    assert_ok(tnr_thread_set_name(self, "visitor"));
    visitor_id = tnr_thread_id_of(self);
    tnr_function *activity = spin_forever;
    protected_call(self, &activity);
    return unused;
}

TEST(threads_are_listed_by_name_and_one_made_elsewhere_can_be_terminated)
{
    started = done = false;
    pthread_t visitor;
    assert_int_equal(pthread_create(&visitor, NULL, attach_and_spin, NULL), 0);
    spin_until(&started);
    char long_name[200] = "";
    for (size_t i = 0; i < 90; i++)
        memcpy(long_name + 2 * i, "\xc3\xa9", 3);
    tnr_thread *named;
    assert_ok(tnr_thread_spawn(main_thread, &(tnr_thread_options){.name = long_name}, sleep_forever,
                               NULL, &named));

    tnr_thread_info infos[4], info;
    assert_int_equal(tnr_list_threads(main_thread, infos, 1), 3);
    assert_int_equal(tnr_list_threads(main_thread, infos, 4), 3);
    assert_int_equal(infos[0].id + infos[1].id + infos[2].id,
                     tnr_thread_id_of(main_thread) + visitor_id + tnr_thread_id_of(named));
    assert_ok(tnr_thread_describe(main_thread, visitor_id, &info));
    assert_string_equal(info.name, "visitor");
    assert_ok(tnr_thread_describe(main_thread, tnr_thread_id_of(named), &info));
    assert_int_equal(strlen(info.name), 62);

    assert_fails(tnr_thread_join(main_thread, named, tnr_after(TNR_MILLISECOND), NULL),
                 TNR_TIMED_OUT, "a thread");
    terminate(named);
    assert_ok(tnr_terminate(main_thread, visitor_id));
    assert_int_equal(pthread_join(visitor, NULL), 0);
    assert_true(done);
    assert_int_equal(tnr_list_threads(main_thread, NULL, 0), 1);
}

static void *exit_with_list(tnr_thread *self, void *unused)
{
    tnr_thread_exit(self, make_list(self, 4));
    return unused;
}

TEST(a_thread_can_exit_through_its_cleanups)
{
    done = false;
    tnr_function *activity = exit_with_list;
    void *result;
    assert_ok(tnr_thread_join(main_thread, spawn(protected_call, &activity), TNR_FOREVER, &result));
    assert_true(done && is_list(result, 4));
}

TEST(a_timeout_ends_any_activity_and_not_before_its_time)
{
    tnr_function *activities[] = {spin_forever, allocate_forever, wait_forever, sleep_forever,
                                  collect_forever};
    for (size_t i = 0; i < COUNT_OF(activities); i++) {
        done = false;
        uint64_t deadline = tnr_after(5 * TNR_MILLISECOND);
        assert_fails(tnr_with_timeout(main_thread, 5 * TNR_MILLISECOND, protected_call,
                                      &activities[i], NULL),
                     TNR_TIMED_OUT, "timeout");
        assert_true(tnr_now() >= deadline);
    }
}

static void *return_argument(tnr_thread *self, void *argument)
{
    (void)self;
    return argument;
}

static void *spin_under_long_timeout(tnr_thread *self, void *unused)
{
    tnr_with_timeout(self, 1000 * TNR_SECOND, spin_forever, NULL, NULL);
    abort_test("the outer timeout passes by", __FILE__, __LINE__);
    return unused;
}

static void *try_spinning(tnr_thread *self, void *unused)
{
    tnr_try(self, spin_under_long_timeout, NULL, NULL, NULL);
    abort_test("tnr_try lets a timeout pass", __FILE__, __LINE__);
    return unused;
}

static void *time_out_twice(tnr_thread *self, void *result)
{
    for (int round = 0; round < 2; round++)
        require(tnr_with_timeout(self, TNR_MILLISECOND, spin_forever, NULL, NULL) == TNR_TIMED_OUT);
    return result;
}

TEST(timeouts_nest)
{
    void *result;
    assert_int_equal(tnr_with_timeout(main_thread, TNR_MILLISECOND, try_spinning, NULL, NULL),
                     TNR_TIMED_OUT);
    assert_ok(tnr_with_timeout(main_thread, TNR_FOREVER, time_out_twice, &done, &result));
    assert_ptr_equal(result, &done);
}

TEST(a_timeout_that_has_been_left_never_fires_and_sends_no_signal)
{
    for (int round = 0; round < 100; round++) {
        tnr_with_timeout(main_thread, 200 * TNR_MICROSECOND, return_argument, NULL, NULL);
        tnr_call_blocking(main_thread, poll_briefly, NULL);
    }
    spin_for_retries();
    assert_int_equal(tnr_with_timeout(main_thread, 20 * TNR_MILLISECOND, spin_forever, NULL, NULL),
                     TNR_TIMED_OUT);
}

static tnr_verdict dismiss(tnr_thread *self, tnr_condition *condition, void *unused)
{
    (void)self, (void)unused;
    done = condition->type == TNR_TIMEOUT;
    return TNR_RESUME;
}

static void *spin_until_done(tnr_thread *self, void *result)
{
    (void)self;
    while (!done)
        continue;
    spin_for_retries();
    return result;
}

static void *time_spin_until_done(tnr_thread *self, void *unused)
{
    assert_ok(tnr_with_timeout(self, TNR_MILLISECOND, spin_until_done, NULL, NULL));
    return unused;
}

TEST(a_handler_can_dismiss_a_timeout)
{
    done = false;
    assert_ok(tnr_with_handler(main_thread, dismiss, NULL, time_spin_until_done, NULL, NULL));
}

static void *nap_forever(tnr_thread *self, void *unused)
{
    while (self)
        usleep(1000);
    return unused;
}

static void *format_forever(tnr_thread *self, void *unused)
{
    (void)self;
    for (char text[100];;)
        require(snprintf(text, sizeof text, "%.30f", (double)runs / 7) > 0);
    return unused;
}

static void *wait_for_input(tnr_thread *self, void *descriptor)
{
    tnr_wait_for_descriptor(self, *(int *)descriptor, POLLIN, TNR_FOREVER);
    return NULL;
}

TEST(a_timeout_reaches_a_loop_that_is_always_in_libc_and_a_wait_for_input)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    tnr_function *activities[] = {nap_forever, format_forever, wait_for_input};
    for (size_t i = 0; i < 3 * COUNT_OF(activities); i++)
        assert_int_equal(
            tnr_with_timeout(main_thread, TNR_MILLISECOND, activities[i / 3], ends, NULL),
            TNR_TIMED_OUT);
    assert_int_equal(tnr_wait_for_descriptor(main_thread, ends[0], POLLIN, 0), TNR_TIMED_OUT);
    assert_ok(tnr_wait_for_descriptor(main_thread, ends[1], POLLOUT, TNR_FOREVER));
    assert_fails(tnr_wait_for_descriptor(main_thread, 9999, POLLIN, TNR_FOREVER), TNR_INVALID,
                 "not open");
}

static void *time_out_while_disabled(tnr_thread *self, void *unused)
{
    tnr_disable_interrupts(self);
    require(tnr_with_timeout(self, 10 * TNR_MILLISECOND, spin_forever, NULL, NULL) ==
            TNR_TIMED_OUT);
    done = true;
    tnr_enable_interrupts(self);
    return spin_forever(self, unused);
}

TEST(a_timeout_set_with_interrupts_disabled_fires_and_the_outer_ones_wait)
{
    done = false;
    tnr_disable_interrupts(main_thread);
    assert_int_equal(
        tnr_with_timeout(main_thread, 5 * TNR_MILLISECOND, time_out_while_disabled, NULL, NULL),
        TNR_TIMED_OUT);
    tnr_enable_interrupts(main_thread);
    assert_true(done);
}

TEST(waits_can_stay_open_while_interrupts_are_disabled)
{
    runs = 0;
    tnr_disable_interrupts_except_in_waits(main_thread);
    send_interrupt(main_thread, count_run, NULL);
    tnr_disable_interrupts(main_thread);
    assert_ok(tnr_sleep_until(main_thread, 0));
    tnr_enable_interrupts(main_thread);
    spin_for_retries();
    assert_int_equal(runs, 0);
    assert_ok(tnr_sleep_until(main_thread, 0));
    assert_int_equal(runs, 1);
    tnr_enable_interrupts(main_thread);
    assert_int_equal(main_thread->interrupts_disabled, 0);
}

static void ignore_object(tnr_thread *self, void *object, void *data)
{
    (void)self, (void)object, (void)data;
}

/* Before the check for leaks: cmocka's memory was held by the main thread's stack. */
static void leave_at_once(void)
{
    _exit(0);
}

static void use_every_helper_and_end(void)
{
    require(atexit(leave_at_once) == 0);
    start_with((tnr_options){0});
    require(tnr_finalize(main_thread, make_list(main_thread, 1), ignore_object, NULL));
    collect(TNR_COLLECT_FULL);
    tnr_terminate(main_thread, tnr_thread_id_of(main_thread));
    _exit(1);
}

TEST(the_runtimes_threads_do_not_outlive_the_clients)
{
    char output[1000];
    int status = run_in_child(use_every_helper_and_end, output, sizeof output);
    assert_string_equal(output, "");
    assert_int_equal(status, 0);
}

enum {
    CROWD = 10000
};

static tnr_condvar bell;

static bool is_done(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    return done;
}

static void *hold_list_and_wait(tnr_thread *self, void *number)
{
    node *list = make_list(self, 3);
    if ((uintptr_t)number % 10 == 0)
        require(tnr_with_timeout(self, (uintptr_t)number * TNR_MICROSECOND, sleep_forever, NULL,
                                 NULL) == TNR_TIMED_OUT);
    runs++;
    assert_ok(tnr_wait_until(self, &bell, is_done, NULL, TNR_FOREVER));
    require(is_list(list, 3));
    return NULL;
}

TEST(ten_thousand_threads_work)
{
    static tnr_thread *crowd[CROWD];
    runs = 0;
    done = false;
    for (uintptr_t i = 0; i < CROWD; i++)
        assert_ok(tnr_thread_spawn(main_thread, &(tnr_thread_options){.stack_size = 64 * KB},
                                   hold_list_and_wait, (void *)i, &crowd[i]));
    await_runs(CROWD);
    collect(TNR_COLLECT_COMPACT);
    for (size_t i = 0; i < CROWD; i++)
        send_interrupt(crowd[i], count_run, NULL);
    await_runs(2L * CROWD);
    done = true;
    assert_ok(tnr_condvar_broadcast(main_thread, &bell));
    for (size_t i = 0; i < CROWD; i++)
        join(crowd[i]);
}

RUN_TESTS(WITH_OPTIONS(the_runtimes_threads_do_not_outlive_the_clients),
          WITH_RUNTIME(a_timeout_reaches_a_loop_that_is_always_in_libc_and_a_wait_for_input),
          WITH_RUNTIME(a_timeout_set_with_interrupts_disabled_fires_and_the_outer_ones_wait),
          WITH_RUNTIME(waits_can_stay_open_while_interrupts_are_disabled),
          WITH_RUNTIME(interrupts_run_once_in_order_whatever_the_thread_is_doing),
          WITH_RUNTIME(an_interrupt_waits_for_libc_to_return),
          WITH_RUNTIME(delivery_waits_for_each_thing_that_holds_it_back),
          WITH_RUNTIME(an_interrupt_leaves_registers_modes_and_errors_as_they_were),
          WITH_RUNTIME(no_interrupt_cuts_a_blocking_call_short),
          WITH_RUNTIME(an_interrupt_that_races_with_the_end_of_its_thread_runs_or_is_refused),
          WITH_RUNTIME(threads_are_listed_by_name_and_one_made_elsewhere_can_be_terminated),
          WITH_RUNTIME(a_thread_can_exit_through_its_cleanups),
          WITH_RUNTIME(a_timeout_ends_any_activity_and_not_before_its_time),
          WITH_RUNTIME(timeouts_nest),
          WITH_RUNTIME(a_timeout_that_has_been_left_never_fires_and_sends_no_signal),
          WITH_RUNTIME(a_handler_can_dismiss_a_timeout), WITH_RUNTIME(ten_thousand_threads_work))
