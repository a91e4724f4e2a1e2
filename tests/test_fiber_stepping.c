/* A collection, and a preemption, at each instruction of switching away from a fiber and back. The
 * trap flag is not part of a fiber's state, so stepping follows the switch. */
#include <sched.h>
#include <signal.h>

#include "control/wait.h"
#include "fiber/ranking.h"
#include "stepper.h"
#include "support.h"
#include "thread/sleep.h"

static sem_t start;
static atomic_bool done, asked;
static _Atomic long events;
static bool preempts;

static void *act_on_request(tnr_thread *self, void *unused)
{
    for (await(self, &start); !done; await(self, &start)) {
        if (preempts) {
            tnr_ask_to_yield(tnr_scheduler.seats);
            asked = true;
        } else {
            collect(events % 2 ? TNR_COLLECT_MINOR : TNR_COLLECT_COMPACT);
        }
        events++;
    }
    return unused;
}

static void request_event(void)
{
    asked = false;
    sem_post(&start);
    /* The end of a time slice sends the same signal as a stop. */
    while (preempts ? !asked : current_thread()->carrier->state != STOP_REQUESTED)
        sched_yield();
    if (!preempts)
        await_pending(SIGURG);
}

static tnr_channel *there, *back;
static tnr_thread *partner;
static volatile bool finished;

static void *hold_and_yield(tnr_thread *self, void *unused)
{
    while (!finished) {
        node *list = make_list(self, 2);
        tnr_yield(self);
        require(is_list(list, 2) && tnr_self() == self);
    }
    return unused;
}

static void yield(void)
{
    tnr_yield(tnr_self());
}

static void *extend(tnr_thread *self, void *list)
{
    return new_node(self, list, 1);
}

static void *echo(tnr_thread *self, void *unused)
{
    for (tnr_value list; tnr_channel_receive(self, there, &list, TNR_FOREVER) == TNR_OK;)
        tnr_channel_send(self, back, (tnr_value)extend(self, (void *)list), TNR_FOREVER);
    return unused;
}

static void round_trip(void)
{
    tnr_value list;
    tnr_channel_send(tnr_self(), there, (tnr_value)make_list(tnr_self(), 1), TNR_FOREVER);
    tnr_channel_receive(tnr_self(), back, &list, TNR_FOREVER);
    require(is_list((node *)list, 2));
}

static void spawn_and_join(void)
{
    require(is_list(result_of(spawn_fiber(extend, make_list(tnr_self(), 1))), 2));
}

static void (*sequence)(void);
static tnr_function *partners_function;

static void step_through(tnr_thread *self)
{
    roots[0] = (node *)(there = tnr_channel_new(self, TNR_POINTER, 0));
    roots[1] = (node *)(back = tnr_channel_new(self, TNR_POINTER, 0));
    finished = false;
    partner = spawn_fiber(partners_function, NULL);
    long steps = 0;
    for (bool happened = true; happened; steps += is_under_sanitizer() ? 41 : 1) {
        sequence();
        node *list = make_list(self, 3);
        long before = events;
        uint64_t collections = collection_count();
        happened = run_with_event_at(steps, sequence, request_event);
        /* The stop is not still waiting, on this record or on the one that was left. Compacting may
         * take two collections. */
        require(preempts || collection_count() >= collections + happened);
        while (events != before + happened)
            sched_yield();
        require(is_list(list, 3) && tnr_self() == self && !tnr_is_atomic(self) &&
                !self->foreign_depth);
        assert_ok(tnr_verify(self));
    }
    print_message("%ld instructions\n", steps);
    require(steps > 200);
    finished = true;
    assert_ok(tnr_channel_close(self, there));
    join(partner);
}

static void act_at_each_instruction(void (*chosen)(void), tnr_function *function)
{
    start_with((tnr_options){.workers = 1});
    sequence = chosen;
    partners_function = function;
    sem_init(&start, 0, 0);
    done = false;
    tnr_thread *actor = spawn(act_on_request, NULL);
    for (int round = 0; round < 2; round++) {
        preempts = round;
        in_fiber(step_through);
    }
    done = true;
    sem_post(&start);
    join(actor);
}

TEST(a_yield)
{
    act_at_each_instruction(yield, hold_and_yield);
}

TEST(a_round_trip_on_channels)
{
    act_at_each_instruction(round_trip, echo);
}

TEST(a_fibers_whole_life)
{
    act_at_each_instruction(spawn_and_join, echo);
}

static atomic_bool is_woken;
static thread *sleeper;

static void *wake_on_request(tnr_thread *self, void *unused)
{
    for (await(self, &start); !done; await(self, &start)) {
        is_woken = true;
        tnr_atomic_begin(self);
        tnr_thread_wake(sleeper);
        tnr_atomic_end(self);
    }
    return unused;
}

/* The rest of the wake-up may need a lock that the stepped thread holds. */
static void request_wake_up(void)
{
    sem_post(&start);
    while (!is_woken || sleeper->wakeup != WOKEN)
        sched_yield();
}

static void sleep_until_woken(void)
{
    enter_runtime(sleeper);
    tnr_await(task_of(sleeper), &(wait_note){.what = "a test"}, &is_woken, 0, TNR_FOREVER);
    step_out_of_runtime(sleeper);
}

FIBER_TEST(a_wake_up_is_not_lost_at_any_instruction_of_going_to_sleep)
{
    sleeper = thread_of(self);
    sem_init(&start, 0, 0);
    done = finished = false;
    tnr_thread *waker = spawn(wake_on_request, NULL);
    partner = spawn_fiber(hold_and_yield, NULL);
    for (long steps = 0; steps < 500; steps++) {
        is_woken = false;
        sleeper->wakeup = AWAKE;
        require(run_with_event_at(steps, sleep_until_woken, request_wake_up));
    }
    done = finished = true;
    sem_post(&start);
    join(waker);
    join(partner);
}

RUN_TESTS(ON_ONE_WORKER(a_wake_up_is_not_lost_at_any_instruction_of_going_to_sleep),
          WITH_OPTIONS(a_yield), WITH_OPTIONS(a_round_trip_on_channels),
          WITH_OPTIONS(a_fibers_whole_life))
