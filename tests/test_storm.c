/* Collections, preemptions, interrupts and timeouts, all at once, over fibers that call malloc and
 * stdio. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

enum {
    FIBERS = 24,
    INTERRUPTS = 6000
};

static uint64_t seed;
static FILE *output;
static tnr_mutex mutex;
static tnr_variable variable;
static tnr_channel *channel;
static long guarded[2];
static _Atomic long lines, interrupts, timeouts, started;
static atomic_bool done;

static void use_libc(tnr_thread *self, uint64_t number)
{
    tnr_disable_interrupts(self); /* which still allows preemption */
    char *text = malloc(64 + number % 3000), expected[32];
    require(text && snprintf(text, 64, "%d", (int)number) > 0);
    require(fprintf(output, "line %s\n", text) > 0);
    lines++;
    snprintf(expected, sizeof expected, "%d", (int)number);
    require(strcmp(text, expected) == 0);
    free(text);
    tnr_enable_interrupts(self);
}

static void use_mutex(tnr_thread *self)
{
    assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
    tnr_disable_interrupts(self);
    guarded[0]++;
    make_garbage(self, 2 * KB);
    require(++guarded[1] == guarded[0]);
    tnr_enable_interrupts(self);
    assert_ok(tnr_mutex_unlock(self, &mutex));
}

static void *make_short_list(tnr_thread *self, void *unused)
{
    (void)unused;
    return make_list(self, 4);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void use_runtime(tnr_thread *self, uint64_t number)
{
    tnr_value list = (tnr_value)make_list(self, 4);
    if (number % 4 == 0) {
        tnr_channel_send(self, channel, list, tnr_after(50 * TNR_MICROSECOND));
    } else if (number % 4 == 1) {
        if (tnr_channel_receive(self, channel, &list, tnr_after(50 * TNR_MICROSECOND)) != TNR_OK)
            return;
    } else if (number % 4 == 2) {
        tnr_disable_interrupts(self);
        list = (tnr_value)result_of(spawn_fiber(make_short_list, NULL));
        tnr_enable_interrupts(self);
    } else {
        list = (tnr_value)tnr_call_blocking(self, do_nothing, (void *)list);
    }
    require(is_list((node *)list, 4));
}

static void *work_forever(tnr_thread *self, void *random)
{
    tnr_bind(self, variable, (tnr_value)make_list(self, 5));
    for (;;) {
        uint64_t number = next_random(random);
        node *list = make_list(self, (long)(number % 200));
        if (number % 16 == 0)
            use_runtime(self, number / 16);
        else if (number % 16 == 1)
            use_mutex(self);
        else
            use_libc(self, number);
        require(is_list(list, (long)(number % 200)) &&
                is_list((node *)tnr_variable_get(self, variable), 5));
    }
    return NULL;
}

static void *work_for_a_while(tnr_thread *self, void *random)
{
    tnr_enable_interrupts(self);
    require(tnr_with_timeout(self, next_random(random) % (8 * TNR_MILLISECOND), work_forever,
                             random, NULL) == TNR_TIMED_OUT);
    timeouts++;
    tnr_disable_interrupts(self);
    return NULL;
}

static void *work(tnr_thread *self, void *index)
{
    uint64_t random = seed + (uintptr_t)index;
    tnr_disable_interrupts(self);
    started++;
    for (node *list = make_list(self, 100); !done;) {
        tnr_catch(self, TAG, work_for_a_while, &random, NULL);
        require(is_list(list, 100) && !tnr_variable_is_bound(self, variable) &&
                !tnr_mutex_is_held(self, &mutex));
    }
    return NULL;
}

static void count_and_throw(tnr_thread *self, void *list)
{
    require(is_list(list, 3) && is_list(make_list(self, 20), 20));
    if (interrupts++ % 2)
        tnr_throw(self, TAG, NULL);
}

static long count_lines(void)
{
    long count = 0;
    rewind(output);
    for (char line[64]; fgets(line, sizeof line, output); count++)
        require(strncmp(line, "line ", 5) == 0 &&
                strspn(line + 5, "-0123456789") == strlen(line) - 6);
    return count;
}

static void weather_storm(size_t workers)
{
    start_with((tnr_options){.workers = workers, .nursery = 256 * KB});
    uint64_t random = seed = test_seed();
    lines = interrupts = timeouts = started = 0;
    done = false;
    output = tmpfile();
    assert_ok(tnr_variable_new(main_thread, TNR_POINTER, 0, &variable));
    roots[0] = (node *)(channel = tnr_channel_new(main_thread, TNR_POINTER, 2));
    tnr_thread *all[FIBERS];
    for (size_t i = 0; i < FIBERS; i++)
        all[i] = i ? spawn_with((tnr_fiber_options){.migration = (tnr_migration)(i % 3)}, work,
                                (void *)i)
                   : spawn(work, NULL);
    until(started == FIBERS);
    for (int i = 0; i < INTERRUPTS; i++) {
        send_interrupt(all[next_random(&random) % FIBERS], count_and_throw,
                       make_list(main_thread, 3));
        assert_ok(tnr_set_priority(main_thread,
                                   tnr_thread_id_of(all[next_random(&random) % FIBERS]),
                                   (int)(next_random(&random) % 3) - 1));
        if (i % 50 == 0)
            collect((tnr_collection)(i / 50 % 4));
        if (i % 500 == 0)
            assert_ok(tnr_verify(main_thread));
        assert_ok(tnr_sleep_until(main_thread, tnr_after(100 * TNR_MICROSECOND)));
    }
    done = true;
    for (size_t i = 0; i < FIBERS; i++)
        join(all[i]);
    print_message("%ld lines, %ld timeouts, %ld collections\n", (long)lines, (long)timeouts,
                  (long)collection_count());
    assert_int_equal(interrupts, INTERRUPTS);
    assert_int_equal(count_lines(), lines);
    assert_true(timeouts > 0 && lines > 0);
    fclose(output);
}

TEST(on_two_workers)
{
    weather_storm(2);
}

TEST(on_more_workers_than_processors)
{
    weather_storm(7);
}

RUN_TESTS(WITH_OPTIONS(on_two_workers), WITH_OPTIONS(on_more_workers_than_processors))
