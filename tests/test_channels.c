#include <stdlib.h>
#include <string.h>

#include "support.h"

static tnr_channel *new_channel(tnr_slot_type type, size_t capacity)
{
    tnr_channel *channel = tnr_channel_new(tnr_self(), type, capacity);
    require(channel);
    return channel;
}

static tnr_value receive(tnr_channel *channel)
{
    tnr_value value;
    assert_ok(tnr_channel_receive(tnr_self(), channel, &value, TNR_FOREVER));
    return value;
}

TEST(a_buffer_keeps_order_and_is_drained_after_closing)
{
    tnr_thread *self = main_thread;
    tnr_channel *channel = new_channel(TNR_RAW, 3);
    assert_fails(tnr_channel_receive(self, channel, NULL, 0), TNR_TIMED_OUT, "a channel");
    for (tnr_value i = 0; i < 10; i++) {
        assert_ok(tnr_channel_send(self, channel, i, 0));
        if (i >= 2) {
            assert_fails(tnr_channel_send(self, channel, 99, tnr_after(1000)), TNR_TIMED_OUT,
                         "a channel");
            assert_int_equal(receive(channel), i - 2);
        }
    }
    assert_ok(tnr_channel_close(self, channel));
    assert_fails(tnr_channel_close(self, channel), TNR_CLOSED, "closed");
    assert_fails(tnr_channel_send(self, channel, 1, TNR_FOREVER), TNR_CLOSED, "closed");
    assert_int_equal(tnr_channel_length(channel), 2);
    assert_int_equal(receive(channel), 8);
    assert_int_equal(receive(channel), 9);
    tnr_value value = 5;
    assert_fails(tnr_channel_receive(self, channel, &value, TNR_FOREVER), TNR_CLOSED, "closed");
    assert_int_equal(value, 0);
}

TEST(bad_arguments_are_named)
{
    tnr_thread *self = main_thread;
    size_t chosen;
    assert_null(tnr_channel_new(self, TNR_AMBIGUOUS, 0));
    assert_error(TNR_INVALID, "type must be");
    assert_null(tnr_channel_new(self, TNR_RAW, SIZE_MAX));
    assert_error(TNR_INVALID, "overflows");
    tnr_case wrong = {.channel = (tnr_channel *)make_list(self, 1)};
    assert_fails(tnr_channel_send(self, NULL, 0, 0), TNR_INVALID, "not a channel");
    assert_fails(tnr_channel_close(self, wrong.channel), TNR_INVALID, "not a channel");
    assert_fails(tnr_select(self, &wrong, 1, 0, &chosen), TNR_INVALID, "not a channel");
    assert_fails(tnr_select(self, &wrong, TNR_MAX_CASES + 1, 0, &chosen), TNR_INVALID, "the limit");
    assert_fails(tnr_select(self, &wrong, 1, 0, NULL), TNR_INVALID, "a place");
    assert_fails(tnr_select(self, NULL, 0, tnr_after(1000), &chosen), TNR_TIMED_OUT, "a channel");
}

static void *send_priority(tnr_thread *self, void *channel)
{
    return (void *)(uintptr_t)tnr_channel_send(self, channel, (tnr_value)tnr_priority(self),
                                               TNR_FOREVER);
}

static void *wait_to_receive(tnr_thread *self, void *channel)
{
    return (void *)(uintptr_t)tnr_channel_receive(self, channel, NULL, TNR_FOREVER);
}

TEST(senders_are_served_by_priority_and_closing_wakes_the_rest)
{
    tnr_channel *channel = new_channel(TNR_RAW, 1), *other = new_channel(TNR_RAW, 0);
    assert_ok(tnr_channel_send(main_thread, channel, 9, 0));
    static const int priorities[] = {2, 1, 3};
    tnr_thread *senders[3],
        *receivers[] = {spawn(wait_to_receive, other), spawn_fiber(wait_to_receive, other)};
    for (size_t i = 0; i < 3; i++)
        senders[i] =
            spawn_with((tnr_fiber_options){.priority = priorities[i]}, send_priority, channel);
    until(count_waits("a channel") == 5);
    assert_int_equal(receive(channel), 9);
    assert_int_equal(receive(channel), 3);
    assert_ok(tnr_channel_close(main_thread, channel));
    assert_ok(tnr_channel_close(main_thread, other));
    assert_int_equal(receive(channel), 2);
    assert_int_equal(tnr_channel_receive(main_thread, channel, NULL, 0), TNR_CLOSED);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(result_of(senders[i]), i == 1 ? TNR_CLOSED : TNR_OK);
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(result_of(receivers[i]), TNR_CLOSED);
}

TEST(select_picks_evenly_among_the_ready_and_never_meets_itself)
{
    tnr_channel *closed = new_channel(TNR_RAW, 0), *idle = new_channel(TNR_RAW, 0);
    assert_ok(tnr_channel_close(main_thread, closed));
    tnr_case cases[] = {
        {.channel = idle}, {idle, 1, true}, {0}, {.channel = closed}, {closed, 1, true}};
    size_t chosen, counts[COUNT_OF(cases)] = {0};
    for (int i = 0; i < 2000; i++) {
        assert_int_equal(tnr_select(main_thread, cases, COUNT_OF(cases), 0, &chosen), TNR_CLOSED);
        counts[chosen]++;
    }
    assert_true(counts[3] > 800 && counts[4] > 800 && counts[3] + counts[4] == 2000);
    assert_int_equal(tnr_select(main_thread, cases, 3, tnr_after(TNR_MILLISECOND), &chosen),
                     TNR_TIMED_OUT);
    assert_int_equal(tnr_channel_send(main_thread, idle, 1, 0), TNR_TIMED_OUT);
}

enum {
    CHANNELS = 7,
    PARTIES = 5
};

static long per_sender;
static _Atomic long next_value, senders_left;
static _Atomic uint8_t *received;
static uint64_t seed;

/* One transfer on some of the channels, with a deadline that often passes. */
static tnr_status transfer(tnr_thread *self, tnr_channel **channels, bool sends, tnr_value *value,
                           uint64_t *random)
{
    size_t count = 1 + next_random(random) % CHANNELS, first = next_random(random) % CHANNELS,
           chosen = 0;
    uint64_t deadline = next_random(random) % 4 ? tnr_after(next_random(random) % 200000) : 0;
    if (count == 1)
        return sends ? tnr_channel_send(self, channels[first], *value, deadline)
                     : tnr_channel_receive(self, channels[first], value, deadline);
    tnr_case cases[CHANNELS];
    for (size_t i = 0; i < count; i++)
        cases[i] = (tnr_case){channels[(first + i) % CHANNELS], *value, sends};
    tnr_status status = tnr_select(self, cases, count, deadline, &chosen);
    *value = cases[chosen].value;
    return status;
}

static void *send_values(tnr_thread *self, void *channels)
{
    uint64_t random = seed + tnr_thread_id_of(self);
    for (long i = 0; i < per_sender; i++) {
        tnr_value value = (tnr_value)new_node(self, make_list(self, 2), next_value++);
        while (transfer(self, channels, true, &value, &random) != TNR_OK)
            require(tnr_error() == TNR_TIMED_OUT);
    }
    senders_left--;
    return NULL;
}

static void record(tnr_value value)
{
    const node *n = (const node *)value;
    require(is_list(n->next, 2) && !received[n->value]++);
}

static void *receive_values(tnr_thread *self, void *channels)
{
    uint64_t random = seed + tnr_thread_id_of(self);
    for (tnr_value value = 0; senders_left; value = 0)
        if (transfer(self, channels, false, &value, &random) == TNR_OK)
            record(value);
    return NULL;
}

static void do_nothing(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
}

TEST(each_value_arrives_once_through_selects_deadlines_interrupts_and_collections)
{
    start_with((tnr_options){.workers = 2, .stress = 400});
    seed = test_seed();
    per_sender = SCALED(20000);
    senders_left = PARTIES;
    received = calloc(PARTIES, (size_t)per_sender);
    tnr_channel *channels[CHANNELS];
    for (size_t i = 0; i < CHANNELS; i++)
        channels[i] = new_channel(TNR_POINTER, i % 3);
    tnr_thread *all[2 * PARTIES];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = (i < 2 ? spawn : spawn_fiber)(i % 2 ? send_values : receive_values, channels);
    for (size_t i = 0; senders_left; i++) {
        tnr_interrupt(main_thread, tnr_thread_id_of(all[i % COUNT_OF(all)]), do_nothing, NULL);
        assert_ok(tnr_sleep_until(main_thread, tnr_after(20 * TNR_MICROSECOND)));
    }
    for (size_t i = 0; i < COUNT_OF(all); i++)
        join(all[i]);
    for (size_t i = 0; i < CHANNELS; i++)
        while (tnr_channel_length(channels[i]))
            record(receive(channels[i]));
    for (long i = 0; i < PARTIES * per_sender; i++)
        assert_int_equal(received[i], 1);
    free((void *)received);
}

static void *select_both_ways(tnr_thread *self, void *argument)
{
    tnr_channel **channels = argument;
    uintptr_t sent = 0;
    for (int i = 0; i < 20000; i++) {
        tnr_case cases[] = {{channels[0], 0, true},
                            {.channel = channels[1]},
                            {.channel = channels[0]},
                            {channels[1], 0, true}};
        size_t chosen;
        assert_ok(tnr_select(self, cases, COUNT_OF(cases), TNR_FOREVER, &chosen));
        sent += cases[chosen].sends;
    }
    return (void *)sent;
}

TEST(two_selects_that_queue_at_once_find_each_other)
{
    tnr_channel *channels[] = {new_channel(TNR_RAW, 0), new_channel(TNR_RAW, 0)};
    tnr_thread *other = spawn_fiber(select_both_ways, channels);
    uintptr_t sent = (uintptr_t)select_both_ways(main_thread, channels);
    assert_int_equal(sent + (uintptr_t)result_of(other), 20000);
}

RUN_TESTS(
    WITH_RUNTIME(a_buffer_keeps_order_and_is_drained_after_closing),
    WITH_RUNTIME(bad_arguments_are_named),
    WITH_RUNTIME(senders_are_served_by_priority_and_closing_wakes_the_rest),
    WITH_RUNTIME(select_picks_evenly_among_the_ready_and_never_meets_itself),
    WITH_OPTIONS(each_value_arrives_once_through_selects_deadlines_interrupts_and_collections),
    WITH_RUNTIME(two_selects_that_queue_at_once_find_each_other))
