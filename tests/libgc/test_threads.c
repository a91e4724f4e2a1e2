/* Threads, coroutines, forks and libraries, while others allocate and collect. */
#define GC_NO_THREAD_REDIRECTS

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "support.h"

#include <gc/gc_mark.h>
#include <gc/javaxfc.h>

static atomic_bool enough;
static _Atomic long progress;

static pthread_t spawn(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    require(GC_pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static void *join(pthread_t thread)
{
    void *result;
    require(GC_pthread_join(thread, &result) == 0);
    return result;
}

static void *allocate_until_enough(void *unused)
{
    for (; !enough; progress++)
        require(is_list(make_list(100), 100));
    return unused;
}

static void while_another_allocates(void (*function)(void))
{
    pthread_t other = spawn(allocate_until_enough, NULL);
    function();
    enough = true;
    join(other);
}

static void await_collections(GC_word count)
{
    for (GC_word first = GC_get_gc_no(); GC_get_gc_no() < first + count;)
        sched_yield();
}

enum {
    PLACES = 50000
};

/* Each place holds an array of its own number, and a thread owns an object once it has taken it. */
static _Atomic(long *) *places;

static void *swap_and_free(void *seed)
{
    for (uint32_t random = (uint32_t)(uintptr_t)seed, i = 0; i < 300000; i++) {
        random = random * 1664525 + 1013904223;
        long place = (random >> 8) % (i < PLACES || i % 16 == 0 ? PLACES : 64);
        long length = i % 20000 ? 2 + (random >> 4) % 24 : 40000;
        size_t size = (size_t)length * sizeof(long);
        long *fresh = i % 2 ? GC_MALLOC(size) : GC_MALLOC_ATOMIC(size);
        require(i % 2 == 0 || (!fresh[0] && !fresh[length - 1]));
        fresh[0] = length;
        fresh[length - 1] = place;
        long *old = atomic_exchange(&places[place], fresh);
        require(!old || old[old[0] - 1] == place);
        if (random >> 30 == 0)
            GC_FREE(old);
    }
    return NULL;
}

TEST(threads_share_and_free_objects)
{
    places = GC_MALLOC(PLACES * sizeof *places);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = spawn(swap_and_free, (void *)(i + 1));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join(threads[i]);
    require(GC_get_gc_no() > 4);
}

TEST(the_same_with_many_minor_collections)
{
    setenv("TENURE_NURSERY", "128K", true);
    threads_share_and_free_objects();
}

static void *check_and_return_list(void *list)
{
    require(is_list(list, 50) && GC_thread_is_registered());
    node *result = make_list(60);
    if (progress++ % 2)
        GC_pthread_exit(result);
    return result;
}

TEST(arguments_and_results_are_kept)
{
    pthread_t threads[40];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = spawn(check_and_return_list, make_list(50));
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        collect();
        require(is_list(join(threads[i]), 60));
    }
}

static pthread_key_t key;

static void use_heap_and_unregister(void *unused)
{
    (void)unused;
    require(GC_thread_is_registered());
    node *list = make_list(1000);
    await_collections(2);
    require(is_list(list, 1000) && GC_unregister_my_thread() == GC_SUCCESS);
}

static void *register_and_end(void *unused)
{
    struct GC_stack_base base;
    require(!GC_thread_is_registered() && GC_get_stack_base(&base) == GC_SUCCESS);
    require(GC_register_my_thread(&base) == GC_SUCCESS);
    require(GC_register_my_thread(&base) == GC_DUPLICATE);
    require(pthread_setspecific(key, &key) == 0);
    return unused;
}

static void *(*foreign_function)(void *) = register_and_end;

static void run_foreign_threads(void)
{
    require(pthread_key_create(&key, use_heap_and_unregister) == 0);
    for (int i = 0; i < 10; i++) {
        pthread_t thread;
        require(!pthread_create(&thread, NULL, foreign_function, NULL) &&
                !pthread_join(thread, NULL));
    }
}

TEST(a_registered_thread_may_use_the_heap_in_its_destructors)
{
    while_another_allocates(run_foreign_threads);
}

static void *allocate_unregistered(void *unused)
{
    node *list = make_list(1000);
    await_collections(2);
    require(is_list(list, 1000) && !GC_thread_is_registered());
    return unused;
}

TEST(a_thread_that_never_registers_is_safe_too)
{
    foreign_function = allocate_unregistered;
    while_another_allocates(run_foreign_threads);
}

static void *allocate_and_wait(void *unused)
{
    (void)unused;
    node *list = make_list(100);
    await_collections(2);
    require(is_list(list, 100));
    return NULL;
}

static void *wait_and_come_back(void *unused)
{
    GC_word before = GC_get_gc_no();
    while (GC_get_gc_no() < before + 3)
        require(usleep(1000) == 0); /* no signal ends it */
    return GC_call_with_gc_active(allocate_and_wait, unused);
}

static void block(void)
{
    node *list = make_list(1000);
    GC_do_blocking(wait_and_come_back, NULL);
    require(is_list(list, 1000));
}

TEST(a_blocking_call_is_left_alone_and_may_come_back)
{
    while_another_allocates(block);
}

static void *collect_in_child(void *list)
{
    make_garbage(10 * MB);
    elsewhere(collect);
    _exit(!is_list(list, 100000));
}

static void *fork_child(void *list)
{
    pid_t child = fork();
    if (!child)
        GC_call_with_gc_active(collect_in_child, list);
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0);
    return NULL;
}

static void fork_often(void)
{
    node *list = make_list(100000);
    for (int i = 0; i < 10; i++) {
        fork_child(list);
        GC_do_blocking(fork_child, list);
    }
}

TEST(a_child_collects_whether_it_was_forked_in_a_blocking_call_or_not)
{
    GC_set_handle_fork(1);
    while_another_allocates(fork_often);
}

static void allocate_a_little(void)
{
    require(is_list(make_list(10), 10));
}

TEST(the_clients_fork_handlers_may_allocate)
{
    require(pthread_atfork(allocate_a_little, allocate_a_little, allocate_a_little) == 0);
    fork_child(make_list(100000));
}

static void reach_cancellation_point(GC_EventType event)
{
    (void)event;
    pthread_testcancel();
}

static void *cancel_self_and_collect(void *unused)
{
    pthread_cancel(pthread_self());
    GC_gcollect();
    progress++;
    pthread_testcancel();
    return unused;
}

TEST(a_collection_is_not_cancelled)
{
    GC_INIT();
    GC_set_on_collection_event(reach_cancellation_point);
    require(join(spawn(cancel_self_and_collect, NULL)) == PTHREAD_CANCELED && progress);
    collect();
}

static void collect_in_handler(int signal)
{
    (void)signal;
    collect();
}

TEST(a_handler_on_a_signal_stack_may_collect)
{
    node *list = make_list(1000);
    require(sigaltstack(&(stack_t){.ss_sp = malloc(MB), .ss_size = MB}, NULL) == 0);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = collect_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    require(raise(SIGUSR1) == 0 && is_list(list, 1000));
}

static void *block_for_ever(void *unused)
{
    progress++;
    for (;;)
        pause();
    return unused;
}

static void *block_or_pause(void *blocking)
{
    return blocking ? GC_do_blocking(block_for_ever, NULL) : block_for_ever(NULL);
}

TEST(a_thread_may_be_cancelled)
{
    for (long i = 0; i < 10; i++) {
        pthread_t thread = spawn(block_or_pause, (void *)(i % 2));
        while (progress == i)
            sched_yield();
        require(GC_pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
        collect();
    }
}

static void *mask_all_and_allocate(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    require(GC_pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    return allocate_until_enough(unused);
}

static void check_stands_still(void)
{
    long before = progress;
    for (int i = 0; i < 200; i++)
        sched_yield();
    require(progress == before);
}

TEST(one_thread_or_all_can_be_stopped_whatever_they_mask)
{
    require(GC_get_suspend_signal() == SIGPWR && GC_get_thr_restart_signal() == SIGXCPU);
    pthread_t other = spawn(mask_all_and_allocate, NULL);
    for (int i = 0; i < 50; i++) {
        for (long before = progress; progress == before;)
            sched_yield();
        GC_stop_world_external();
        check_stands_still();
        GC_start_world_external();
        GC_suspend_thread(other);
        collect();
        check_stands_still();
        require(GC_is_thread_suspended(other));
        GC_resume_thread(other);
    }
    enough = true;
    join(other);
}

static void load_and_unload(void)
{
    for (GC_word first = GC_get_gc_no(); GC_get_gc_no() < first + 300;) {
        void *library = GC_dlopen("libresolv.so.2", RTLD_NOW);
        require(library && dlclose(library) == 0);
    }
}

TEST(libraries_may_come_and_go)
{
    while_another_allocates(load_and_unload);
}

static ucontext_t outer, inner;

static void *set_bottom(void *bottom)
{
    GC_set_stackbottom(NULL, &(struct GC_stack_base){bottom});
    return NULL;
}

static void run_coroutine(void)
{
    node *list = make_list(1000);
    make_garbage(20 * MB);
    require(is_list(list, 1000));
}

static void (*in_coroutine)(void) = run_coroutine;

static void switch_stacks(void)
{
    struct GC_stack_base own;
    GC_get_my_stackbottom(&own);
    char *stack = malloc(MB);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = MB};
    inner.uc_link = &outer;
    makecontext(&inner, in_coroutine, 0);
    GC_call_with_alloc_lock(set_bottom, stack + MB);
    swapcontext(&outer, &inner);
    GC_call_with_alloc_lock(set_bottom, own.mem_base);
    free(stack);
}

TEST(a_thread_may_switch_stacks_if_it_says_so)
{
    GC_INIT();
    switch_stacks();
    run_coroutine();
    elsewhere(switch_stacks);
}

static void *collect_until_enough(void *unused)
{
    while (!enough)
        GC_gcollect();
    return unused;
}

TEST(and_may_end_while_another_collects)
{
    in_coroutine = GC_gcollect;
    pthread_t other = spawn(collect_until_enough, NULL);
    for (int i = 0; i < 500; i++)
        elsewhere(switch_stacks);
    enough = true;
    join(other);
}

RUN_TESTS(ON_TENURE(the_clients_fork_handlers_may_allocate), ON_BOTH(a_collection_is_not_cancelled),
          ON_TENURE(a_handler_on_a_signal_stack_may_collect),
          ON_BOTH(threads_share_and_free_objects), ON_TENURE(the_same_with_many_minor_collections),
          ON_TENURE(arguments_and_results_are_kept),
          ON_BOTH(a_registered_thread_may_use_the_heap_in_its_destructors),
          ON_TENURE(a_thread_that_never_registers_is_safe_too),
          ON_BOTH(a_blocking_call_is_left_alone_and_may_come_back),
          ON_BOTH(a_child_collects_whether_it_was_forked_in_a_blocking_call_or_not),
          ON_TENURE(a_thread_may_be_cancelled),
          ON_BOTH(one_thread_or_all_can_be_stopped_whatever_they_mask),
          ON_TENURE(libraries_may_come_and_go), ON_BOTH(a_thread_may_switch_stacks_if_it_says_so),
          ON_TENURE(and_may_end_while_another_collects))
