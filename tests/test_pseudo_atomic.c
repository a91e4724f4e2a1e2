/* Sections, their flags, and what they defer. */
#include <pthread.h>
#include <sched.h>

#include "support.h"

static volatile int calls, values;

static void count_call(tnr_thread *self, void *data)
{
    require(!tnr_is_atomic(self) && data == roots);
    calls++;
}

TEST(the_deferred_handler_runs_once_at_the_end_of_the_outermost_section)
{
    tnr_thread *self = main_thread;
    calls = 0;
    tnr_set_deferred_handler(self, count_call, roots);
    tnr_atomic_begin(self);
    tnr_atomic_begin(self);
    tnr_set_interrupted(self);
    tnr_set_interrupted(self);
    tnr_atomic_end(self);
    assert_non_null(new_node(self, NULL, 0));
    assert_true(tnr_is_atomic(self) && tnr_is_interrupted(self) && calls == 0);
    tnr_atomic_end(self);
    assert_true(!tnr_is_atomic(self) && !tnr_is_interrupted(self) && calls == 1);

    tnr_set_atomic(self);
    tnr_set_atomic(self);
    tnr_set_interrupted(self);
    tnr_clear_interrupted(self);
    tnr_atomic_end(self);
    assert_true(!tnr_is_atomic(self) && calls == 1);

    tnr_set_atomic(self);
    tnr_set_interrupted(self);
    tnr_clear_atomic(self);
    assert_true(!tnr_is_atomic(self) && calls == 1);
    tnr_atomic_check(self);
    assert_int_equal(calls, 2);
}

static void flip_flags(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    (tnr_context_is_atomic(context) ? tnr_context_clear_atomic : tnr_context_set_atomic)(context);
    if (tnr_context_is_interrupted(context))
        tnr_context_clear_interrupted(context);
    else
        tnr_context_set_interrupted(context);
}

TEST(a_handler_can_change_the_flags_of_its_context)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = flip_flags, .sa_flags = SA_SIGINFO},
              NULL);
    raise(SIGUSR1);
    assert_true(tnr_is_atomic(main_thread) && tnr_is_interrupted(main_thread));
    raise(SIGUSR1);
    assert_true(!tnr_is_atomic(main_thread) && !tnr_is_interrupted(main_thread));
}

static volatile bool inside;

static void handle_outside_sections(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    if (tnr_defer_signal(info, context))
        return;
    require(!inside && info->si_code == SI_QUEUE);
    calls++;
    values += info->si_value.sival_int;
}

static void install(int signal, int flags)
{
    calls = values = 0;
    sigaction(signal,
              &(struct sigaction){.sa_sigaction = handle_outside_sections,
                                  .sa_flags = SA_SIGINFO | flags},
              NULL);
}

TEST(each_deferred_signal_comes_once_with_its_own_siginfo)
{
    install(SIGUSR1, SA_NODEFER);
    install(SIGRTMIN, 0);
    tnr_atomic_begin(main_thread);
    pthread_sigqueue(pthread_self(), SIGUSR1, (union sigval){.sival_int = 1});
    pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){.sival_int = 20});
    pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){.sival_int = 300});
    tnr_clear_interrupted(main_thread);
    assert_true(calls == 0 && tnr_is_interrupted(main_thread));
    tnr_atomic_end(main_thread);
    assert_true(calls == 3 && values == 321);
}

enum {
    STORM = 20000
};

static void *send_storm(tnr_thread *self, void *target)
{
    for (int sent = 0; sent < STORM; sent++) {
        while (sent > calls + 4)
            sched_yield();
        require(!pthread_sigqueue(*(pthread_t *)target, SIGRTMIN, (union sigval){.sival_int = 1}));
        if (sent % 100 == 0)
            assert_ok(tnr_collect(self, TNR_COLLECT_MINOR));
    }
    return NULL;
}

TEST(a_storm_of_signals_is_neither_lost_nor_doubled)
{
    install(SIGRTMIN, 0);
    pthread_t target = pthread_self();
    tnr_thread *sender = spawn(send_storm, &target);
    for (unsigned round = 0; calls < STORM; round++) {
        tnr_atomic_begin(main_thread);
        inside = true;
        if (round % 64 == 0)
            sched_yield();
        inside = false;
        tnr_atomic_end(main_thread);
    }
    join(sender);
    assert_int_equal(values, STORM);
}

static void *collect_once(tnr_thread *self, void *start)
{
    await(self, start);
    collect(TNR_COLLECT_FULL);
    return NULL;
}

TEST(a_stop_waits_for_the_section_which_may_allocate_past_the_budget)
{
    sem_t start;
    sem_init(&start, 0, 0);
    tnr_thread *collector = spawn(collect_once, &start);
    tnr_atomic_begin(main_thread);
    sem_post(&start);
    while (!tnr_is_interrupted(main_thread))
        sched_yield();
    node *list = make_list(main_thread, 2 * MB);
    assert_int_equal(collection_count(), 0);
    assert_fails(tnr_collect(main_thread, TNR_COLLECT_MINOR), TNR_WRONG_STATE, "pseudo-atomic");
    tnr_atomic_end(main_thread);
    assert_int_equal(collection_count(), 1);
    join(collector);
    assert_true(is_list(list, 2 * MB));
}

RUN_TESTS(WITH_RUNTIME(the_deferred_handler_runs_once_at_the_end_of_the_outermost_section),
          WITH_RUNTIME(a_handler_can_change_the_flags_of_its_context),
          WITH_RUNTIME(each_deferred_signal_comes_once_with_its_own_siginfo),
          WITH_RUNTIME(a_storm_of_signals_is_neither_lost_nor_doubled),
          WITH_RUNTIME(a_stop_waits_for_the_section_which_may_allocate_past_the_budget))
