/* Preemption, priorities and workers. A test whose fibers do not get their turn never ends. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

#define MANY_SLICES (40 * TNR_MILLISECOND)

static atomic_bool done;

typedef struct {
    _Atomic long rounds;
    atomic_bool has_migrated;
} progress;

static void *count_rounds(tnr_thread *self, void *argument)
{
    progress *p = argument;
    pid_t first = gettid();
    for (long i = 1; !done; i++) {
        p->rounds = i;
        if (i % 4096 == 0 && gettid() != first)
            p->has_migrated = true;
    }
    (void)self;
    return NULL;
}

static void spin_for(uint64_t duration)
{
    for (uint64_t end = tnr_after(duration); tnr_now() < end;)
        for (volatile int i = 0; i < 1000; i++)
            continue;
}

static void await_progress(const progress *p)
{
    for (long before = p->rounds; p->rounds == before;)
        continue;
}

static bool stands_still(const progress *p)
{
    long before = p->rounds;
    spin_for(MANY_SLICES);
    return p->rounds == before;
}

static void finish_all(tnr_thread **fibers, size_t count)
{
    done = true;
    for (size_t i = 0; i < count; i++)
        join(fibers[i]);
    done = false;
}

FIBER_TEST(loops_of_one_priority_share_the_workers_and_keep_their_kernel_threads)
{
    progress progresses[5] = {0};
    tnr_thread *fibers[COUNT_OF(progresses)];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_fiber(count_rounds, &progresses[i]);
    for (size_t i = 0; i < 4 * COUNT_OF(fibers); i++)
        await_progress(&progresses[i % COUNT_OF(fibers)]);
    finish_all(fibers, COUNT_OF(fibers));
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        require(!progresses[i].has_migrated);
}

static void *call_malloc(tnr_thread *self, void *unused)
{
    (void)self;
    while (!done) {
        void *block = calloc(1, 4000);
        tnr_keep_alive(block);
        free(block);
    }
    return unused;
}

static void *join_in_a_loop(tnr_thread *self, void *depth)
{
    (void)self;
    while (depth && !done)
        join(spawn_fiber(join_in_a_loop, NULL));
    return NULL;
}

FIBER_TEST(neither_a_loop_of_library_calls_nor_one_of_joins_starves_the_rest)
{
    tnr_thread *fibers[] = {spawn_fiber(call_malloc, NULL), spawn_fiber(join_in_a_loop, self)};
    for (int i = 0; i < 5; i++)
        assert_ok(tnr_yield(self));
    finish_all(fibers, COUNT_OF(fibers));
}

FIBER_TEST(preemption_waits_for_foreign_code_and_sections_but_not_for_interrupts)
{
    progress other = {0};
    tnr_thread *fiber = spawn_fiber(count_rounds, &other);
    tnr_foreign_begin(self);
    require(stands_still(&other));
    long before = other.rounds;
    tnr_foreign_end(self);
    await_progress(&other);
    require(other.rounds != before);

    tnr_atomic_begin(self);
    require(stands_still(&other));
    assert_fails(tnr_yield(self), TNR_WRONG_STATE, "pseudo-atomic");
    tnr_atomic_end(self);

    tnr_disable_interrupts(self);
    await_progress(&other);
    tnr_enable_interrupts(self);
    finish_all(&fiber, 1);
}

static volatile int signals, interrupts;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    signals += !tnr_defer_signal(info, context);
}

static void on_interrupt(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    interrupts++;
}

static void *interrupt_other(tnr_thread *self, void *other)
{
    (void)self;
    send_interrupt(other, on_interrupt, NULL);
    return NULL;
}

FIBER_TEST(the_system_section_nests_and_puts_off_signals_and_preemption)
{
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    progress other = {0};
    tnr_thread *fiber = spawn_fiber(count_rounds, &other);
    assert_fails(tnr_system_leave(self), TNR_WRONG_STATE, "not in");
    assert_ok(tnr_system_enter(self, TNR_FOREVER));
    assert_ok(tnr_system_enter(self, 0));
    raise(SIGUSR1);
    make_garbage(self, 10 * MB);
    assert_fails(tnr_library_enter(self, TNR_FOREVER), TNR_WRONG_STATE, "the system section");
    assert_fails(tnr_yield(self), TNR_WRONG_STATE, "the system section");
    assert_ok(tnr_system_leave(self));
    require(stands_still(&other) && !signals);
    assert_ok(tnr_system_leave(self));
    require(signals == 1);
    await_progress(&other);
    finish_all(&fiber, 1);
}

static void *try_library(tnr_thread *self, void *unused)
{
    require(tnr_library_enter(self, tnr_after(TNR_MILLISECOND)) == TNR_TIMED_OUT);
    return unused;
}

FIBER_TEST(the_library_section_allows_switching_but_no_interrupt_or_other_fiber)
{
    progress other = {0};
    tnr_thread *fiber = spawn_fiber(count_rounds, &other);
    assert_ok(tnr_library_enter(self, TNR_FOREVER));
    assert_ok(tnr_library_enter(self, 0));
    join(spawn_fiber(try_library, NULL));
    join(spawn_fiber(interrupt_other, self));
    await_progress(&other);
    assert_ok(tnr_system_enter(self, 0));
    require(stands_still(&other));
    assert_ok(tnr_system_leave(self));
    assert_ok(tnr_library_leave(self));
    require(!interrupts);
    assert_ok(tnr_library_leave(self));
    require(interrupts == 1);
    finish_all(&fiber, 1);
}

static struct {
    tnr_mutex mutex;
    tnr_spinlock spinlock;
    tnr_rwlock rwlock;
    volatile long counts[6];
} shared;

static void *add_slowly(tnr_thread *self, void *index)
{
    (void)self;
    long before = shared.counts[(size_t)index];
    for (volatile int i = 0; i < 300; i++)
        continue;
    shared.counts[(size_t)index] = before + 1;
    return NULL;
}

static void *use_each_lock(tnr_thread *self, void *unused)
{
    for (int i = 0; i < 2000; i++) {
        assert_ok(tnr_mutex_lock(self, &shared.mutex, TNR_FOREVER));
        add_slowly(self, (void *)0);
        assert_ok(i % 16 ? TNR_OK : tnr_yield(self));
        assert_ok(tnr_mutex_unlock(self, &shared.mutex));
        assert_ok(tnr_spinlock_lock(self, &shared.spinlock, TNR_FOREVER));
        add_slowly(self, (void *)1);
        assert_ok(tnr_spinlock_unlock(self, &shared.spinlock));
        assert_ok(tnr_rwlock_write(self, &shared.rwlock, TNR_FOREVER));
        add_slowly(self, (void *)2);
        assert_ok(tnr_rwlock_unlock(self, &shared.rwlock));
        assert_ok(tnr_library_enter(self, TNR_FOREVER));
        add_slowly(self, (void *)3);
        assert_ok(tnr_library_leave(self));
        assert_ok(tnr_system_enter(self, TNR_FOREVER));
        add_slowly(self, (void *)4);
        assert_ok(tnr_system_leave(self));
        assert_ok(i % 100 ? TNR_OK : tnr_run_exclusive(self, add_slowly, (void *)5, NULL));
    }
    return unused;
}

TEST(threads_and_fibers_of_any_priority_exclude_each_other)
{
    tnr_thread *all[8];
    for (int i = 0; i < (int)COUNT_OF(all); i++)
        all[i] = i < 2
                     ? spawn(use_each_lock, NULL)
                     : spawn_with((tnr_fiber_options){.priority = i % 3 - 1}, use_each_lock, NULL);
    finish_all(all, COUNT_OF(all));
    for (size_t i = 0; i < COUNT_OF(shared.counts); i++)
        assert_int_equal(shared.counts[i], COUNT_OF(all) * (i < 5 ? 2000 : 20));
}

static _Atomic int arrivals;

/* It cannot be preempted, so the two meet only if they run at once. */
static void *meet(tnr_thread *self, void *unused)
{
    tnr_foreign_begin(self);
    for (int goal = (arrivals++ / 2 + 1) * 2; arrivals < goal;)
        continue;
    tnr_foreign_end(self);
    return unused;
}

FIBER_TEST(an_idle_worker_steals_whether_it_was_awake_or_not)
{
    for (uint64_t i = 0; i < 60; i++) {
        spin_for(i * i * TNR_MICROSECOND);
        /* Were it preempted here, it would be tied to a worker that the other never gives up. */
        tnr_foreign_begin(self);
        tnr_thread *fiber = spawn_fiber(meet, NULL);
        meet(self, NULL);
        tnr_foreign_end(self);
        join(fiber);
    }
}

static tnr_thread *start_loop(progress *p, int priority)
{
    return spawn_with((tnr_fiber_options){.priority = priority, .migration = TNR_MIGRATES_ANYWHERE},
                      count_rounds, p);
}

/* With two workers, whichever two are highest run, and the rest do not. */
static void expect_running(progress *p, size_t first, size_t second, size_t count)
{
    for (bool settled = false; !settled;) {
        await_progress(&p[first]);
        await_progress(&p[second]);
        settled = true;
        for (size_t i = 0; i < count; i++)
            settled &= i == first || i == second || stands_still(&p[i]);
    }
}

TEST(the_highest_priorities_run_whichever_worker_they_are_woken_on)
{
    progress p[4] = {0};
    tnr_thread *fibers[4] = {start_loop(&p[0], -3), start_loop(&p[1], 2)};
    expect_running(p, 0, 1, 2);
    fibers[2] = start_loop(&p[2], 1);
    expect_running(p, 1, 2, 3);
    fibers[3] = start_loop(&p[3], 5);
    expect_running(p, 1, 3, 4);
    assert_ok(tnr_set_priority(main_thread, tnr_thread_id_of(fibers[0]), 7));
    expect_running(p, 0, 3, 4);
    assert_ok(tnr_set_priority(main_thread, tnr_thread_id_of(fibers[3]), -8));
    expect_running(p, 0, 1, 4);
    finish_all(fibers, COUNT_OF(fibers));
}

TEST(equals_share_the_worker_that_a_higher_one_leaves_them)
{
    progress p[5] = {0};
    tnr_thread *fibers[COUNT_OF(p)];
    for (size_t i = 0; i < COUNT_OF(p); i++)
        fibers[i] = start_loop(&p[i], 0);
    assert_ok(tnr_set_priority(main_thread, tnr_thread_id_of(fibers[0]), 1));
    for (size_t i = 0; i < 4 * COUNT_OF(p); i++)
        await_progress(&p[i % COUNT_OF(p)]);
    finish_all(fibers, COUNT_OF(fibers));
}

static tnr_semaphore gate;
static char order[8];

static void *note_priority(tnr_thread *self, void *unused)
{
    assert_ok(tnr_semaphore_wait(self, &gate, TNR_FOREVER));
    order[strlen(order)] = (char)('0' + tnr_priority(self));
    return unused;
}

FIBER_TEST(the_highest_waiter_is_woken_first_and_runs_at_once)
{
    static const int priorities[] = {2, 5, 1, 3};
    tnr_thread *fibers[COUNT_OF(priorities)];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_with((tnr_fiber_options){.priority = priorities[i]}, note_priority, NULL);
    assert_ok(tnr_set_priority(self, tnr_thread_id_of(fibers[2]), 4));
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        assert_ok(tnr_semaphore_post(self, &gate, 1));
        require(strlen(order) == i + 1);
    }
    require(strcmp(order, "5432") == 0);
    finish_all(fibers, COUNT_OF(fibers));
}

static tnr_mutex chain[2];

static void *hold_until_raised(tnr_thread *self, void *unused)
{
    assert_ok(tnr_mutex_lock(self, &chain[0], TNR_FOREVER));
    while (tnr_priority(self) != 6)
        continue;
    /* Releasing another mutex must not end the loan. */
    assert_ok(tnr_mutex_lock(self, &shared.mutex, TNR_FOREVER));
    tnr_thread *lesser = spawn_with((tnr_fiber_options){.priority = 4}, use_each_lock, NULL);
    until(count_waits("a mutex") == 3);
    assert_ok(tnr_mutex_unlock(self, &shared.mutex));
    require(tnr_priority(self) == 6);
    cancel(lesser);
    assert_ok(tnr_mutex_unlock(self, &chain[0]));
    require(tnr_priority(self) == -5);
    return unused;
}

static void *hold_one_and_want_other(tnr_thread *self, void *unused)
{
    assert_ok(tnr_mutex_lock(self, &chain[1], TNR_FOREVER));
    assert_ok(tnr_mutex_lock(self, &chain[0], TNR_FOREVER));
    require(tnr_priority(self) == 6);
    return unused;
}

FIBER_TEST(a_holder_inherits_its_waiters_priority_along_a_chain)
{
    assert_ok(tnr_set_priority(self, tnr_thread_id_of(self), 6));
    tnr_thread *fibers[3] = {
        spawn_with((tnr_fiber_options){.priority = -5}, hold_until_raised, NULL)};
    until(chain[0].owner);
    fibers[1] = spawn_with((tnr_fiber_options){.priority = -4}, hold_one_and_want_other, NULL);
    until(count_waits("a mutex"));
    progress between = {0};
    fibers[2] = start_loop(&between, 3);
    assert_ok(tnr_mutex_lock(self, &chain[1], TNR_FOREVER));
    finish_all(fibers, COUNT_OF(fibers));
}

static void *lock_once(tnr_thread *self, void *mutex)
{
    assert_ok(tnr_mutex_lock(self, mutex, TNR_FOREVER));
    return NULL;
}

FIBER_TEST(no_loan_outlasts_a_mutex_that_was_taken_again_at_once)
{
    tnr_thread *fibers[3];
    for (size_t i = 0; i < 2; i++)
        assert_ok(tnr_mutex_lock(self, &chain[i], 0));
    for (size_t i = 0; i < 3; i++)
        fibers[i] =
            spawn_with((tnr_fiber_options){.priority = i ? 3 : 4}, lock_once, &chain[i != 0]);
    until(count_waits("a mutex") == 3);
    tnr_foreign_begin(self);
    assert_ok(tnr_mutex_unlock(self, &chain[1]));
    assert_ok(tnr_mutex_lock(self, &chain[1], 0));
    for (size_t i = 0; i < 2; i++)
        assert_ok(tnr_mutex_unlock(self, &chain[i]));
    require(tnr_priority(self) == 0);
    tnr_foreign_end(self);
    finish_all(fibers, COUNT_OF(fibers));
}

static sem_t outside;

static void *come_back(tnr_thread *self, void *unused)
{
    require(is_list(make_list(self, 1000), 1000));
    assert_ok(tnr_sleep_until(self, tnr_after(TNR_MILLISECOND)));
    return unused;
}

static void *block_and_fail(void *self)
{
    arrivals++;
    require(sem_wait(&outside) == 0);
    tnr_call_unblocked(self, come_back, NULL);
    errno = EXDEV;
    return self;
}

static void *block(tnr_thread *self, void *stays)
{
    pid_t home = gettid();
    node *list = make_list(self, 3);
    require(tnr_call_blocking(self, block_and_fail, self) == self && errno == EXDEV);
    require(is_list(list, 3) && (!stays || gettid() == home));
    return NULL;
}

static void block_a_crowd(tnr_thread *self, tnr_migration migration)
{
    sem_init(&outside, 0, 0);
    arrivals = 0;
    tnr_thread *fibers[20];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] =
            spawn_with((tnr_fiber_options){.migration = migration}, block, migration ? self : NULL);
    while (arrivals < (int)COUNT_OF(fibers))
        assert_ok(tnr_yield(self));
    collect(TNR_COLLECT_COMPACT);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        sem_post(&outside);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        join(fibers[i]);
}

FIBER_TEST(a_blocking_call_hands_the_other_fibers_on_even_those_that_are_tied)
{
    block_a_crowd(self, TNR_MIGRATES_IN_WAITS);
    block_a_crowd(self, TNR_NEVER_MIGRATES);
    progress tied = {0};
    tnr_thread *fiber = spawn_fiber(count_rounds, &tied);
    await_progress(&tied);
    block_a_crowd(self, TNR_MIGRATES_IN_WAITS);
    await_progress(&tied);
    finish_all(&fiber, 1);
    require(!tied.has_migrated);
    until(tnr_list_threads(self, NULL, 0) == 4); /* the spare workers have gone */
}

RUN_TESTS(ON_TWO_WORKERS(equals_share_the_worker_that_a_higher_one_leaves_them),
          ON_ONE_WORKER(no_loan_outlasts_a_mutex_that_was_taken_again_at_once),
          ON_ONE_WORKER(loops_of_one_priority_share_the_workers_and_keep_their_kernel_threads),
          ON_TWO_WORKERS(loops_of_one_priority_share_the_workers_and_keep_their_kernel_threads),
          ON_ONE_WORKER(neither_a_loop_of_library_calls_nor_one_of_joins_starves_the_rest),
          ON_ONE_WORKER(preemption_waits_for_foreign_code_and_sections_but_not_for_interrupts),
          ON_ONE_WORKER(the_system_section_nests_and_puts_off_signals_and_preemption),
          ON_ONE_WORKER(the_library_section_allows_switching_but_no_interrupt_or_other_fiber),
          ON_TWO_WORKERS(threads_and_fibers_of_any_priority_exclude_each_other),
          ON_TWO_WORKERS(an_idle_worker_steals_whether_it_was_awake_or_not),
          ON_TWO_WORKERS(the_highest_priorities_run_whichever_worker_they_are_woken_on),
          ON_ONE_WORKER(the_highest_waiter_is_woken_first_and_runs_at_once),
          ON_ONE_WORKER(a_holder_inherits_its_waiters_priority_along_a_chain),
          ON_ONE_WORKER(a_blocking_call_hands_the_other_fibers_on_even_those_that_are_tied))
