#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tenure/tenure.h>

#include "jobs.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MUST(call) ((call) == TNR_OK ? (void)0 : fail())

static long workers;

static _Noreturn void fail(void)
{
    fprintf(stderr, "%s\n", tnr_error_message());
    exit(1);
}

static tnr_thread *start(tnr_thread *self, tnr_function *function, void *argument)
{
    tnr_thread *fiber;
    MUST(tnr_fiber_spawn(self, NULL, function, argument, &fiber));
    return fiber;
}

static intptr_t finish(tnr_thread *self, tnr_thread *fiber)
{
    void *result;
    MUST(tnr_thread_join(self, fiber, TNR_FOREVER, &result));
    return (intptr_t)result;
}

static intptr_t run_crowd(tnr_thread *self, long count, tnr_function *function, intptr_t argument)
{
    tnr_thread *fibers[count];
    intptr_t sum = 0;
    for (long i = 0; i < count; i++)
        fibers[i] = start(self, function, (void *)argument);
    for (long i = 0; i < count; i++)
        sum += finish(self, fibers[i]);
    return sum;
}

static void *identity(tnr_thread *self, void *argument)
{
    (void)self;
    return argument;
}

static long spawn(tnr_thread *self)
{
    for (long i = 0; i < OPERATIONS; i++)
        finish(self, start(self, identity, NULL));
    return OPERATIONS;
}

static long spawn_batches(tnr_thread *self)
{
    for (long i = 0; i < OPERATIONS / BATCH; i++)
        run_crowd(self, BATCH, identity, 0);
    return OPERATIONS;
}

static void *count_leaves(tnr_thread *self, void *leaves)
{
    if ((intptr_t)leaves == 1)
        return leaves;
    return (void *)run_crowd(self, TREE_FANOUT, count_leaves, (intptr_t)leaves / TREE_FANOUT);
}

static long tree(tnr_thread *self)
{
    return (intptr_t)count_leaves(self, (void *)TREE_LEAVES);
}

static void *keep_yielding(tnr_thread *self, void *count)
{
    for (intptr_t i = 0; i < (intptr_t)count; i++)
        tnr_yield(self);
    return count;
}

static long yield(tnr_thread *self)
{
    return run_crowd(self, 2 * workers, keep_yielding, 2 * OPERATIONS / workers);
}

static long yield_in_crowd(tnr_thread *self)
{
    return run_crowd(self, BATCH, keep_yielding, 4 * OPERATIONS / BATCH);
}

static tnr_channel *new_channel(tnr_thread *self, size_t capacity)
{
    tnr_channel *channel = tnr_channel_new(self, TNR_RAW, capacity);
    if (!channel)
        fail();
    return channel;
}

static void *echo(tnr_thread *self, void *argument)
{
    tnr_channel **channels = argument;
    for (tnr_value value; tnr_channel_receive(self, channels[0], &value, TNR_FOREVER) == TNR_OK;)
        MUST(tnr_channel_send(self, channels[1], value, TNR_FOREVER));
    return NULL;
}

static long round_trip(tnr_thread *self)
{
    tnr_channel *channels[] = {new_channel(self, 0), new_channel(self, 0)};
    tnr_thread *partner = start(self, echo, channels);
    for (tnr_value i = 0; i < OPERATIONS; i++) {
        MUST(tnr_channel_send(self, channels[0], i, TNR_FOREVER));
        MUST(tnr_channel_receive(self, channels[1], NULL, TNR_FOREVER));
    }
    MUST(tnr_channel_close(self, channels[0]));
    finish(self, partner);
    return OPERATIONS;
}

static void *produce(tnr_thread *self, void *channel)
{
    for (tnr_value i = 0; i < OPERATIONS; i++)
        MUST(tnr_channel_send(self, channel, i, TNR_FOREVER));
    MUST(tnr_channel_close(self, channel));
    return NULL;
}

static long buffered(tnr_thread *self)
{
    tnr_channel *channel = new_channel(self, BUFFER);
    tnr_thread *producer = start(self, produce, channel);
    while (tnr_channel_receive(self, channel, NULL, TNR_FOREVER) == TNR_OK)
        continue;
    finish(self, producer);
    return OPERATIONS;
}

static long select_of_two(tnr_thread *self)
{
    tnr_case cases[] = {{.channel = new_channel(self, 0)}, {.channel = new_channel(self, 0)}};
    tnr_thread *producers[] = {start(self, produce, cases[0].channel),
                               start(self, produce, cases[1].channel)};
    for (size_t chosen; cases[0].channel || cases[1].channel;)
        if (tnr_select(self, cases, 2, TNR_FOREVER, &chosen) == TNR_CLOSED)
            cases[chosen].channel = NULL;
    finish(self, producers[0]);
    finish(self, producers[1]);
    return 2L * OPERATIONS;
}

static void *crunch(tnr_thread *self, void *jobs)
{
    tnr_value sum = 0;
    for (tnr_value x; tnr_channel_receive(self, jobs, &x, TNR_FOREVER) == TNR_OK; sum += x)
        for (int i = 0; i < CHUNK_STEPS; i++)
            x = (x ^ x >> 7) * 31 + 1;
    return (void *)sum;
}

static long work_pool(tnr_thread *self)
{
    tnr_channel *jobs = new_channel(self, 0);
    tnr_thread *crunchers[SPINNERS];
    for (size_t i = 0; i < SPINNERS; i++)
        crunchers[i] = start(self, crunch, jobs);
    for (tnr_value i = 0; i < CHUNKS; i++)
        MUST(tnr_channel_send(self, jobs, i, TNR_FOREVER));
    MUST(tnr_channel_close(self, jobs));
    for (size_t i = 0; i < SPINNERS; i++)
        finish(self, crunchers[i]);
    return CHUNKS;
}

static void *ask_parent(void *unused)
{
    getppid();
    return unused;
}

static long blocking_call(tnr_thread *self)
{
    for (long i = 0; i < OPERATIONS; i++)
        tnr_call_blocking(self, ask_parent, NULL);
    return OPERATIONS;
}

static void *spin(tnr_thread *self, void *unused)
{
    (void)self;
    for (;;)
        __asm__ volatile("");
    return unused;
}

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static long wake(tnr_thread *self)
{
    for (int i = 0; i < SPINNERS; i++)
        start(self, spin, NULL);
    MUST(tnr_set_priority(self, tnr_thread_id_of(self), 1));
    static uint64_t lateness[NAPS];
    for (size_t i = 0; i < NAPS; i++) {
        uint64_t due = tnr_after(TNR_MILLISECOND);
        MUST(tnr_sleep_until(self, due));
        lateness[i] = tnr_now() - due;
    }
    qsort(lateness, NAPS, sizeof *lateness, compare);
    const uint64_t high = lateness[NAPS * 99 / 100], median = lateness[NAPS / 2];
    printf("late_p99_ms %.3f\nlate_p50_ms %.3f\n", (double)high / 1e6, (double)median / 1e6);
    return NAPS;
}

/* Resident memory and page tables. */
static double kilobytes_used(void)
{
    double total = 0;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmRSS:", 6) == 0 || strncmp(line, "VmPTE:", 6) == 0)
            total += strtod(line + 6, NULL);
    if (status)
        fclose(status);
    return total;
}

static tnr_semaphore arrivals;

static void *park(tnr_thread *self, void *channel)
{
    MUST(tnr_semaphore_post(self, &arrivals, 1));
    tnr_channel_receive(self, channel, NULL, TNR_FOREVER);
    return NULL;
}

static long parked(tnr_thread *self)
{
    tnr_channel *channel = new_channel(self, 0);
    double before = kilobytes_used();
    for (long i = 0; i < PARKED; i++)
        MUST(tnr_fiber_spawn(self, NULL, park, channel, NULL));
    for (long i = 0; i < PARKED; i++)
        MUST(tnr_semaphore_wait(self, &arrivals, TNR_FOREVER));
    printf("bytes_each %.0f\nmax_pause_ms %.3f\n", (kilobytes_used() - before) * 1024 / PARKED,
           (double)tnr_get_statistics().max_pause_ns / 1e6);
    tnr_keep_alive(channel);
    return PARKED;
}

typedef struct {
    const char *name;
    long (*run)(tnr_thread *self); /* returns the number of operations */
} job;

static void *time_job(tnr_thread *self, void *chosen)
{
    uint64_t begun = tnr_now();
    long operations = ((const job *)chosen)->run(self);
    printf("ns %.3f\n", (double)(tnr_now() - begun) / (double)operations);
    return NULL;
}

int main(int argc, char **argv)
{
    static job jobs[] = {{"spawn", spawn},
                         {"spawn-1000", spawn_batches},
                         {"tree", tree},
                         {"yield", yield},
                         {"yield-1000", yield_in_crowd},
                         {"round-trip", round_trip},
                         {"buffered", buffered},
                         {"select", select_of_two},
                         {"pool", work_pool},
                         {"blocking", blocking_call},
                         {"wake", wake},
                         {"parked", parked}};
    for (job *j = jobs; argc == 3 && j < jobs + COUNT_OF(jobs); j++) {
        if (strcmp(j->name, argv[1]) != 0)
            continue;
        workers = strtol(argv[2], NULL, 10);
        tnr_thread *self;
        MUST(tnr_start(&(tnr_options){.workers = (size_t)workers}, &self));
        MUST(tnr_declare_module(self, (void *)main));
        finish(self, start(self, time_job, j));
        return 0;
    }
    fprintf(stderr, "usage: %s JOB WORKERS\n", argv[0]);
    return 2;
}
