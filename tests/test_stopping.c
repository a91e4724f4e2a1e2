/* Stopping threads that do not cooperate, and the stop signal's manners. */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

static atomic_bool ready, done;

static void collect_during(tnr_function *function, int collections)
{
    ready = done = false;
    tnr_thread *thread = spawn(function, NULL);
    spin_until(&ready);
    for (int round = 0; round < collections; round++)
        collect((tnr_collection)(round % 3));
    done = true;
    join(thread);
}

static void *spin_without_calls(tnr_thread *self, void *unused)
{
    const node *list = make_list(self, 1000);
    fesetround(FE_UPWARD);
    errno = ERANGE;
    ready = true;
    double total = 0;
    long rounds = 0;
    for (; !done; rounds++)
        for (const node *n = list; n; n = n->next)
            total += (double)n->value;
    require(total == 499500.0 * (double)rounds && errno == ERANGE && fegetround() == FE_UPWARD);
    return unused;
}

TEST(a_loop_without_calls_is_stopped_and_not_disturbed)
{
    collect_during(spin_without_calls, 1000);
}

static void *use_libc(tnr_thread *self, void *unused)
{
    ready = true;
    while (!done) {
        void *block = malloc(100 * KB);
        tnr_keep_alive(block);
        free(block);
        void *library = dlopen("libutil.so.1", RTLD_NOW);
        require(library && dlclose(library) == 0);
        tnr_handle *handle = tnr_handle_new(self, make_list(self, 10));
        assert_ok(tnr_pin(self, tnr_handle_get(handle)));
        assert_ok(tnr_add_roots(self, &unused, sizeof unused, TNR_POINTER));
        require(tnr_alloc_sized(self, TNR_BYTES, 300 * KB));
        TNR_KIND(node, next);
        assert_ok(tnr_remove_roots(self, &unused));
        assert_ok(tnr_unpin(self, tnr_handle_get(handle)));
        tnr_handle_free(self, handle);
    }
    return unused;
}

TEST(a_thread_can_be_stopped_in_malloc_the_loader_and_the_runtime)
{
    collect_during(use_libc, 3000);
}

static int pipe_ends[2];

static void *read_undeclared(tnr_thread *self, void *unused)
{
    char byte;
    node *list = make_list(self, 10);
    require(read(pipe_ends[0], &byte, 1) == 1 && is_list(list, 10));
    return unused;
}

TEST(an_undeclared_system_call_is_stopped_and_goes_on)
{
    assert_int_equal(pipe(pipe_ends), 0);
    tnr_thread *reader = spawn(read_undeclared, NULL);
    for (int round = 0; round < 200; round++)
        collect(TNR_COLLECT_COMPACT);
    assert_int_equal(write(pipe_ends[1], "", 1), 1);
    join(reader);
}

static char deaf_name[32];

static void *block_the_signal(tnr_thread *self, void *unused)
{
    (void)self;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    snprintf(deaf_name, sizeof deaf_name, "thread %d ", gettid());
    ready = true;
    spin_until(&done);
    return unused;
}

TEST(a_thread_that_blocks_the_signal_is_named_and_allocation_goes_on)
{
    start_with((tnr_options){.stop_timeout_ms = 30});
    ready = done = false;
    tnr_thread *deaf = spawn(block_the_signal, NULL);
    spin_until(&ready);
    assert_fails(tnr_collect(main_thread, TNR_COLLECT_FULL), TNR_STALLED, deaf_name);
    assert_true(is_list(make_list(main_thread, MB), MB));
    assert_true(tnr_get_statistics().stalls >= 2 && collection_count() == 0);
    done = true;
    join(deaf);
    collect(TNR_COLLECT_FULL);
}

static atomic_int foreign_signals;

static void count_signal(int signal, siginfo_t *info, void *context)
{
    require(info->si_signo == signal && context);
    foreign_signals++;
}

TEST(the_chosen_signal_is_shared_with_its_earlier_handler_and_given_back)
{
    const int signals[] = {SIGUSR2, SIGRTMIN + 3};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO};
        sigaction(signals[i], &action, NULL);
        foreign_signals = 0;
        start_with((tnr_options){.stop_signal = (size_t)signals[i]});
        sigaction(SIGURG, NULL, &action);
        assert_true(action.sa_handler == SIG_DFL);
        collect_during(spin_without_calls, 50);
        raise(signals[i]);
        shut_down(NULL);
        assert_int_equal(foreign_signals, 1);
        sigaction(signals[i], NULL, &action);
        assert_true(action.sa_sigaction == count_signal);
    }
}

RUN_TESTS(WITH_RUNTIME(a_loop_without_calls_is_stopped_and_not_disturbed),
          WITH_RUNTIME(a_thread_can_be_stopped_in_malloc_the_loader_and_the_runtime),
          WITH_RUNTIME(an_undeclared_system_call_is_stopped_and_goes_on),
          WITH_OPTIONS(a_thread_that_blocks_the_signal_is_named_and_allocation_goes_on),
          WITH_OPTIONS(the_chosen_signal_is_shared_with_its_earlier_handler_and_given_back))
