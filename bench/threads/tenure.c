#include <tenure/tenure.h>

#include "harness.h"

static tnr_thread *main_thread;
static tnr_mutex mutex;
static tnr_semaphore arrived, never, turns[2];
static long counter;

void start_system(void)
{
    require(tnr_start(NULL, &main_thread) == TNR_OK);
    require(tnr_declare_module(main_thread, (void *)start_system) == TNR_OK);
}

static void *count_under_lock(tnr_thread *self, void *times)
{
    for (long i = 0; i < (long)times; i++) {
        tnr_mutex_lock(self, &mutex, TNR_FOREVER);
        counter++;
        tnr_mutex_unlock(self, &mutex);
    }
    return NULL;
}

static tnr_thread *spawn(tnr_function *function, long argument)
{
    tnr_thread *thread;
    require(tnr_thread_spawn(main_thread, &(tnr_thread_options){.stack_size = SMALL_STACK},
                             function, (void *)argument, &thread) == TNR_OK);
    return thread;
}

static void lock_on(long operations)
{
    long threads = thread_count;
    tnr_thread *others[MANY_CONTENDERS];
    for (long i = 1; i < threads; i++)
        others[i] = spawn(count_under_lock, operations / threads);
    count_under_lock(main_thread, (void *)(operations / threads));
    for (long i = 1; i < threads; i++)
        tnr_thread_join(main_thread, others[i], TNR_FOREVER, NULL);
    require(counter == operations);
}

static tnr_variable variable;

static __attribute__((noinline)) tnr_value read_variable(tnr_thread *self)
{
    return tnr_variable_get(self, variable);
}

static void bind(long operations)
{
    tnr_thread *self = main_thread;
    require(tnr_variable_new(self, TNR_VALUE, 0, &variable) == TNR_OK);
    tnr_value sum = 0;
    for (long i = 0; i < operations; i++) {
        tnr_bound binding = tnr_bind(self, variable, (tnr_value)i & 1);
        sum += read_variable(self);
        tnr_unbind(self, binding);
    }
    require(sum == (tnr_value)operations / 2);
}

static void *count_once(tnr_thread *self, void *unused)
{
    (void)self;
    counter++;
    return unused;
}

static void time_nothing(long operations)
{
    for (long i = 0; i < operations; i++)
        tnr_with_timeout(main_thread, 10 * TNR_SECOND, count_once, NULL, NULL);
    require(counter == operations);
}

static void *park(tnr_thread *self, void *unused)
{
    tnr_semaphore_post(self, &arrived, 1);
    tnr_semaphore_wait(self, &never, TNR_FOREVER);
    return unused;
}

static tnr_thread *parked[CROWD];

static void park_threads(long count)
{
    for (long i = 0; i < count; i++)
        parked[i] = spawn(park, 0);
    for (long i = 0; i < count; i++)
        tnr_semaphore_wait(main_thread, &arrived, TNR_FOREVER);
}

static void stop_world(long operations)
{
    for (long i = 0; i < operations; i++)
        tnr_run_exclusive(main_thread, count_once, NULL, NULL);
    require(counter == operations);
}

static void crowd(long operations)
{
    park_threads(operations);
    tnr_semaphore_post(main_thread, &never, (size_t)operations);
    for (long i = 0; i < operations; i++)
        require(tnr_thread_join(main_thread, parked[i], TNR_FOREVER, NULL) == TNR_OK);
}

static void *answer(tnr_thread *self, void *times)
{
    for (long i = 0; i < (long)times; i++) {
        tnr_semaphore_wait(self, &turns[0], TNR_FOREVER);
        tnr_semaphore_post(self, &turns[1], 1);
    }
    return NULL;
}

static void hand_over(long operations)
{
    spawn(answer, operations);
    for (long i = 0; i < operations; i++) {
        tnr_semaphore_post(main_thread, &turns[0], 1);
        tnr_semaphore_wait(main_thread, &turns[1], TNR_FOREVER);
    }
}

static void *spin(tnr_thread *self, void *unused)
{
    while (self)
        __asm__ volatile("");
    return unused;
}

static void acknowledge(tnr_thread *self, void *unused)
{
    (void)unused;
    tnr_semaphore_post(self, &arrived, 1);
}

static void interrupt(long operations)
{
    tnr_thread_id spinner = tnr_thread_id_of(spawn(spin, 0));
    for (long i = 0; i < operations; i++) {
        require(tnr_interrupt(main_thread, spinner, acknowledge, NULL) == TNR_OK);
        tnr_semaphore_wait(main_thread, &arrived, TNR_FOREVER);
    }
}

const job jobs[] = {
    {"lock", 40000000, 1, NULL, lock_on},
    {"lock-2t", 8000000, CONTENDERS, NULL, lock_on},
    {"lock-8t", 8000000, MANY_CONTENDERS, NULL, lock_on},
    {"bind", 100000000, 0, NULL, bind},
    {"timeout", 2000000, 0, NULL, time_nothing},
    {"stop-512", 10000, PARKED_THREADS, park_threads, stop_world},
    {"crowd", CROWD, 0, NULL, crowd},
    {"hand-over", 20000, 0, NULL, hand_over},
    {"interrupt", 10000, 0, NULL, interrupt},
    {NULL, 0, 0, NULL, NULL},
};
