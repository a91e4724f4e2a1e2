/* Host signals, other libraries' handlers, and fork. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static atomic_bool started, done;
static _Atomic long arrivals;

static void (*handler_of(int signal))(int)
{
    struct sigaction action;
    sigaction(signal, NULL, &action);
    return action.sa_handler;
}

TEST(no_handler_is_installed_unasked_and_all_are_given_back)
{
    void (*before[NSIG])(int);
    for (int signal = 1; signal < 32; signal++)
        before[signal] = handler_of(signal);
    start_with((tnr_options){0});
    for (int signal = 1; signal < 32; signal++)
        assert_int_equal(handler_of(signal) != before[signal], signal == SIGURG);
    assert_ok(tnr_signal_as_event(main_thread, SIGTERM));
    assert_ok(tnr_enable_traps(main_thread, TNR_TRAP_ALL));
    collect(TNR_COLLECT_FULL);
    shut_down(NULL);
    for (int signal = 1; signal < 32; signal++)
        assert_true(handler_of(signal) == before[signal]);
}

static void throw_on_signal(tnr_thread *self, const tnr_signal_event *event, void *data)
{
    require(event->signal == SIGINT && event->sender == getpid() && is_list(data, 3));
    throw_interrupt(self, NULL);
}

static void *press_control_c(tnr_thread *self, void *unused)
{
    (void)self;
    spin_until(&started);
    raise(SIGINT); /* it lands on this thread */
    return unused;
}

static void route_to_main_thread(tnr_thread *self)
{
    assert_ok(tnr_signal_as_interrupt(self, SIGINT, tnr_thread_id_of(main_thread), throw_on_signal,
                                      make_list(self, 3)));
}

TEST(control_c_breaks_a_loop_on_the_chosen_thread)
{
    elsewhere(route_to_main_thread);
    for (int round = 0; round < 20; round++) {
        collect(TNR_COLLECT_COMPACT);
        started = false;
        tnr_thread *user = spawn(press_control_c, NULL);
        assert_int_equal(tnr_catch(main_thread, TAG, spin_forever, &started, NULL), TNR_THROWN);
        join(user);
    }
    assert_ok(tnr_signal_release(main_thread, SIGINT));
    assert_true(handler_of(SIGINT) == SIG_DFL);
}

enum {
    RAISERS = 4,
    RAISES = 5000
};

static void *raise_many(void *unused)
{
    for (int i = 0; i < RAISES; i++)
        raise(SIGUSR1);
    return unused;
}

static void count_arrival(tnr_thread *self, const tnr_signal_event *event, void *expected_thread)
{
    require(event->signal == SIGUSR1 && (!expected_thread || self == expected_thread));
    arrivals++;
}

static void await_arrivals(long count)
{
    while (arrivals < count)
        assert_ok(tnr_sleep_until(tnr_self(), tnr_after(TNR_MILLISECOND)));
}

TEST(none_is_lost_when_several_threads_receive_them_at_once)
{
    for (int as_events = 0; as_events < 2; as_events++) {
        arrivals = 0;
        assert_ok(as_events ? tnr_signal_as_event(main_thread, SIGUSR1)
                            : tnr_signal_as_interrupt(main_thread, SIGUSR1, TNR_ANY_THREAD,
                                                      count_arrival, NULL));
        pthread_t raisers[RAISERS];
        for (size_t i = 0; i < RAISERS; i++)
            assert_int_equal(pthread_create(&raisers[i], NULL, raise_many, NULL), 0);
        tnr_signal_event event;
        for (; as_events && arrivals < (long)RAISERS * RAISES; arrivals++)
            assert_ok(tnr_signal_wait(main_thread, TNR_SIGNAL_BIT(SIGUSR1), TNR_FOREVER, &event));
        await_arrivals((long)RAISERS * RAISES);
        for (size_t i = 0; i < RAISERS; i++)
            assert_int_equal(pthread_join(raisers[i], NULL), 0);
        assert_int_equal(arrivals, RAISERS * RAISES);
    }
    tnr_signal_event event;
    assert_int_equal(tnr_signal_wait(main_thread, TNR_SIGNAL_BIT(SIGUSR1), 0, &event),
                     TNR_TIMED_OUT);
    assert_fails(tnr_signal_wait(main_thread, TNR_SIGNAL_BIT(SIGHUP), 0, &event), TNR_INVALID,
                 "as_event");
    assert_fails(tnr_signal_as_event(main_thread, SIGURG), TNR_INVALID, "stop signal");
    assert_fails(tnr_signal_as_event(main_thread, SIGKILL), TNR_INVALID, "cannot be caught");
    assert_fails(tnr_signal_as_event(main_thread, 1000), TNR_INVALID, "does not exist");
}

static void *mask_and_wait(tnr_thread *self, void *unused)
{
    tnr_signal_mask(self, TNR_SIGNAL_BIT(SIGUSR1));
    started = true;
    spin_until(&done);
    return unused;
}

TEST(a_masked_signal_waits_and_passes_on_when_its_thread_ends)
{
    tnr_thread *self = main_thread;
    arrivals = 0;
    assert_ok(tnr_signal_as_interrupt(self, SIGUSR1, tnr_thread_id_of(self), count_arrival, self));
    tnr_signal_mask(self, TNR_SIGNAL_BIT(SIGUSR1));
    raise(SIGUSR1);
    assert_ok(tnr_sleep_until(self, tnr_after(5 * TNR_MILLISECOND)));
    assert_int_equal(arrivals, 0);
    assert_int_equal(tnr_signal_mask(self, 0), TNR_SIGNAL_BIT(SIGUSR1));
    assert_int_equal(arrivals, 1);

    started = done = false;
    tnr_thread *deaf = spawn(mask_and_wait, NULL);
    spin_until(&started);
    assert_ok(tnr_signal_as_interrupt(self, SIGUSR1, tnr_thread_id_of(deaf), count_arrival, self));
    raise(SIGUSR1);
    done = true;
    join(deaf);
    await_arrivals(2);
}

TEST(a_child_starts_with_clean_signals_and_its_end_is_an_event)
{
    assert_ok(tnr_signal_as_event(main_thread, SIGCHLD));
    assert_ok(tnr_signal_as_event(main_thread, SIGTERM));
    tnr_signal_mask(main_thread, UINT64_MAX);
    pid_t child = fork();
    if (!child) {
        sigset_t mask;
        sigprocmask(SIG_BLOCK, NULL, &mask);
        _exit(sigisemptyset(&mask) && handler_of(SIGTERM) == SIG_DFL &&
                      !tnr_signal_mask(main_thread, 0)
                  ? 42
                  : 1);
    }
    tnr_signal_event event;
    assert_ok(tnr_signal_wait(main_thread, TNR_SIGNAL_BIT(SIGCHLD) | TNR_SIGNAL_BIT(SIGTERM),
                              TNR_FOREVER, &event));
    assert_true(event.signal == SIGCHLD && event.sender == child && event.status == 42);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static struct sigaction found_by_usurper;
static volatile int earlier_calls, usurper_calls;
static volatile bool expect_signal_stack;

static void earlier_handler(int signal, siginfo_t *info, void *context)
{
    stack_t stack;
    sigset_t mask;
    sigaltstack(NULL, &stack);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    require(info->si_signo == signal && info->si_value.sival_int == 77);
    require(!sigismember(&((ucontext_t *)context)->uc_sigmask, signal));
    require(sigismember(&mask, signal) && sigismember(&mask, SIGHUP) &&
            !sigismember(&mask, SIGINT));
    require((stack.ss_flags == SS_ONSTACK) == expect_signal_stack);
    earlier_calls++;
}

static void install_earlier(int flags)
{
    struct sigaction action = {.sa_sigaction = earlier_handler, .sa_flags = SA_SIGINFO | flags};
    sigaddset(&action.sa_mask, SIGHUP);
    sigaction(SIGURG, &action, NULL);
    expect_signal_stack = flags & SA_ONSTACK;
    earlier_calls = 0;
}

static void send_foreign_signal(void)
{
    pthread_sigqueue(pthread_self(), SIGURG, (union sigval){.sival_int = 77});
}

TEST(an_earlier_handler_gets_its_own_siginfo_mask_and_stack)
{
    for (int on_stack = 0; on_stack < 2; on_stack++) {
        install_earlier(on_stack ? SA_ONSTACK : 0);
        start_with((tnr_options){0});
        send_foreign_signal();
        send_foreign_signal();
        assert_int_equal(earlier_calls, 2);
        shut_down(NULL);
    }
    signal(SIGURG, SIG_DFL);
}

static void usurper(int signal, siginfo_t *info, void *context)
{
    usurper_calls++;
    found_by_usurper.sa_sigaction(signal, info, context);
}

static void stop_a_spinner(void)
{
    started = false;
    tnr_thread *spinner = spawn(spin_forever, &started);
    spin_until(&started);
    collect(TNR_COLLECT_FULL);
    assert_ok(tnr_terminate(main_thread, tnr_thread_id_of(spinner)));
    assert_int_equal(tnr_thread_join(main_thread, spinner, TNR_FOREVER, NULL), TNR_TERMINATED);
}

TEST(a_handler_that_was_replaced_or_put_back_badly_is_repaired)
{
    install_earlier(SA_ONSTACK);
    start_with((tnr_options){0});
    assert_int_equal(tnr_repair_handlers(main_thread), 0);

    signal(SIGURG, signal(SIGURG, SIG_IGN));
    assert_int_equal(tnr_repair_handlers(main_thread), TNR_SIGNAL_BIT(SIGURG));
    assert_error(TNR_WRONG_STATE, "(SIGURG) was put back without SA_SIGINFO");

    sigaction(SIGURG,
              &(struct sigaction){.sa_sigaction = usurper, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              &found_by_usurper);
    assert_int_equal(tnr_repair_handlers(main_thread), TNR_SIGNAL_BIT(SIGURG));
    assert_error(TNR_WRONG_STATE, "replaced by another");
    stop_a_spinner();
    send_foreign_signal();
    assert_true(usurper_calls == 1 && earlier_calls == 1);
    shut_down(NULL);
    signal(SIGURG, SIG_DFL);
}

static void *mutate_until_done(tnr_thread *self, void *slot)
{
    node **root = slot;
    for (*root = new_node(self, NULL, 50); !done;) {
        TNR_STORE(self, (*root)->next, make_list(self, 50));
        tnr_handle_free(self, tnr_handle_new(self, *root));
        require(tnr_alloc_sized(self, TNR_POINTERS, 3000));
    }
    return NULL;
}

static void *time_spinning(tnr_thread *self, void *unused)
{
    require(tnr_with_timeout(self, TNR_MILLISECOND, spin_forever, NULL, NULL) == TNR_TIMED_OUT);
    return unused;
}

static void live_on_in_child(void)
{
    require(tnr_list_threads(main_thread, NULL, 0) == 1);
    assert_ok(tnr_verify(main_thread));
    collect(TNR_COLLECT_MINOR);
    make_garbage(main_thread, 8 * MB);
    for (size_t i = 0; i < 3; i++)
        require(!roots[i] || !roots[i]->next || is_list(roots[i], 51));
    stop_a_spinner();
    join(spawn(time_spinning, NULL));
    shut_down(NULL);
}

TEST(the_child_of_a_busy_process_can_allocate_collect_and_start_threads)
{
    done = false;
    time_spinning(main_thread, NULL);
    tnr_thread *mutators[3];
    for (size_t i = 0; i < 3; i++)
        mutators[i] = spawn(mutate_until_done, &roots[i]);
    for (int round = 0; round < 30; round++) {
        char output[1000];
        int status = run_in_child(live_on_in_child, output, sizeof output);
        assert_string_equal(output, "");
        assert_int_equal(status, 0);
    }
    done = true;
    for (size_t i = 0; i < 3; i++)
        join(mutators[i]);
}

static void *fork_and_spin_in_child(tnr_thread *self, void *child)
{
    if (!(*(pid_t *)child = fork()))
        spin_forever(self, NULL);
    return NULL;
}

TEST(a_timeout_still_fires_in_the_child)
{
    pid_t child = -1;
    int status;
    tnr_status outcome =
        tnr_with_timeout(main_thread, 200 * TNR_MILLISECOND, fork_and_spin_in_child, &child, NULL);
    if (!child)
        _exit(outcome == TNR_TIMED_OUT ? 42 : 1);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 42);
}

RUN_TESTS(WITH_OPTIONS(no_handler_is_installed_unasked_and_all_are_given_back),
          WITH_RUNTIME(control_c_breaks_a_loop_on_the_chosen_thread),
          WITH_RUNTIME(none_is_lost_when_several_threads_receive_them_at_once),
          WITH_RUNTIME(a_masked_signal_waits_and_passes_on_when_its_thread_ends),
          WITH_RUNTIME(a_child_starts_with_clean_signals_and_its_end_is_an_event),
          WITH_OPTIONS(an_earlier_handler_gets_its_own_siginfo_mask_and_stack),
          WITH_OPTIONS(a_handler_that_was_replaced_or_put_back_badly_is_repaired),
          WITH_RUNTIME(the_child_of_a_busy_process_can_allocate_collect_and_start_threads),
          WITH_RUNTIME(a_timeout_still_fires_in_the_child))
