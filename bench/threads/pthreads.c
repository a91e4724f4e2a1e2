/* With ON_LIBGC defined, the threads are libgc's, which can also be stopped. */
#ifdef ON_LIBGC
#define GC_THREADS
#include <gc/gc.h>
#endif

#include <pthread.h>
#include <semaphore.h>

#include "harness.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t arrived, never, turns[2];
static long counter;

void start_system(void)
{
#ifdef ON_LIBGC
    GC_INIT();
#endif
    sem_t *const all[] = {&arrived, &never, &turns[0], &turns[1]};
    for (size_t i = 0; i < 4; i++)
        sem_init(all[i], 0, 0);
}

static pthread_t spawn(void *(*function)(void *), long argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    require(pthread_create(&thread, &attributes, function, (void *)argument) == 0);
    return thread;
}

static void *count_under_lock(void *times)
{
    for (long i = 0; i < (long)times; i++) {
        pthread_mutex_lock(&mutex);
        counter++;
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

static void lock_on(long operations)
{
    long threads = thread_count;
    pthread_t others[MANY_CONTENDERS];
    for (long i = 1; i < threads; i++)
        others[i] = spawn(count_under_lock, operations / threads);
    count_under_lock((void *)(operations / threads));
    for (long i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    require(counter == operations);
}

static void *park(void *unused)
{
    sem_post(&arrived);
    while (sem_wait(&never) != 0)
        continue;
    return unused;
}

static pthread_t parked[CROWD];

static void park_threads(long count)
{
    for (long i = 0; i < count; i++)
        parked[i] = spawn(park, 0);
    for (long i = 0; i < count; i++)
        sem_wait(&arrived);
}

static void crowd(long operations)
{
    park_threads(operations);
    for (long i = 0; i < operations; i++)
        sem_post(&never);
    for (long i = 0; i < operations; i++)
        pthread_join(parked[i], NULL);
}

static void *answer(void *times)
{
    for (long i = 0; i < (long)times; i++) {
        sem_wait(&turns[0]);
        sem_post(&turns[1]);
    }
    return NULL;
}

static void hand_over(long operations)
{
    spawn(answer, operations);
    for (long i = 0; i < operations; i++) {
        sem_post(&turns[0]);
        sem_wait(&turns[1]);
    }
}

#ifdef ON_LIBGC
static void stop_world(long operations)
{
    for (long i = 0; i < operations; i++) {
        GC_stop_world_external();
        GC_start_world_external();
    }
}
#endif

const job jobs[] = {
    {"lock", 40000000, 1, NULL, lock_on},
    {"lock-2t", 8000000, CONTENDERS, NULL, lock_on},
    {"lock-8t", 8000000, MANY_CONTENDERS, NULL, lock_on},
    {"crowd", CROWD, 0, NULL, crowd},
    {"hand-over", 20000, 0, NULL, hand_over},
#ifdef ON_LIBGC
    {"stop-512", 100, PARKED_THREADS, park_threads, stop_world},
#endif
    {NULL, 0, 0, NULL, NULL},
};
