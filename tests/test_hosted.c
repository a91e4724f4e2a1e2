/* libuv's loop drives the scheduler. */
#include <poll.h>
#include <unistd.h>
#include <uv.h>

#include "support.h"

static int ends[2];
static pid_t host;
static tnr_channel *channel;
static sem_t outside;
static tnr_thread *driver;
static uv_poll_t watcher;
static uv_timer_t timer;
static int ticks;

static void *read_and_pass_on(tnr_thread *self, void *unused)
{
    char byte;
    for (size_t length;
         tnr_read(self, ends[0], &byte, 1, TNR_FOREVER, &length) == TNR_OK && length;) {
        require(gettid() == host);
        assert_ok(tnr_channel_send(self, channel, (tnr_value)make_list(self, byte), TNR_FOREVER));
    }
    assert_ok(tnr_channel_close(self, channel));
    return unused;
}

static void *drive(tnr_thread *self, void *with_spinner)
{
    assert_fails(tnr_run_fibers(self), TNR_WRONG_STATE, "from a fiber");
    tnr_thread *reader = spawn_fiber(read_and_pass_on, NULL);
    tnr_thread *spinner = with_spinner ? spawn_fiber(spin_forever, NULL) : NULL;
    long count = 0;
    for (tnr_value list; tnr_channel_receive(self, channel, &list, TNR_FOREVER) == TNR_OK;) {
        await(self, &outside);
        assert_ok(tnr_sleep_until(self, tnr_after(100 * TNR_MICROSECOND)));
        collect(TNR_COLLECT_COMPACT);
        require(is_list((node *)list, ++count) && gettid() == host);
    }
    join(reader);
    if (spinner)
        cancel(spinner);
    return (void *)count;
}

static void on_tick(uv_timer_t *handle)
{
    char byte = (char)++ticks;
    require(write(ends[1], &byte, 1) == 1 && sem_post(&outside) == 0);
    if (ticks == 10) {
        close(ends[1]);
        uv_close((uv_handle_t *)handle, NULL);
    }
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    require(status == 0 && events == UV_READABLE);
    node *own = make_list(main_thread, 5);
    assert_ok(tnr_run_fibers(main_thread));
    require(is_list(own, 5));
    void *count;
    if (tnr_thread_join(main_thread, driver, 0, &count) == TNR_OK) {
        require(count == (void *)10);
        uv_close((uv_handle_t *)handle, NULL);
    }
}

static void run_elsewhere(tnr_thread *self)
{
    assert_fails(tnr_run_fibers(self), TNR_WRONG_STATE, "does that");
}

TEST(fibers_run_on_the_hosts_thread_between_its_own_callbacks)
{
    start_with((tnr_options){.hosted_fibers = true, .stress = UINT32_MAX});
    host = gettid();
    int descriptor;
    assert_ok(tnr_scheduler_descriptor(main_thread, &descriptor));
    assert_int_equal(tnr_worker_count(), 1);
    for (uintptr_t with_spinner = 0; with_spinner < 2; with_spinner++) {
        uv_loop_t loop;
        ticks = 0;
        roots[0] = (node *)(channel = tnr_channel_new(main_thread, TNR_POINTER, 0));
        require(pipe(ends) == 0 && sem_init(&outside, 0, 0) == 0 && uv_loop_init(&loop) == 0);
        driver = spawn_fiber(drive, (void *)with_spinner);
        require(uv_poll_init(&loop, &watcher, descriptor) == 0 &&
                uv_poll_start(&watcher, UV_READABLE, on_readable) == 0);
        require(uv_timer_init(&loop, &timer) == 0 && uv_timer_start(&timer, on_tick, 3, 3) == 0);
        require(uv_run(&loop, UV_RUN_DEFAULT) == 0 && uv_loop_close(&loop) == 0 &&
                close(ends[0]) == 0);
    }
    assert_ok(tnr_run_fibers(main_thread));
    assert_int_equal(poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0), 0);
    elsewhere(run_elsewhere);
}

RUN_TESTS(WITH_OPTIONS(fibers_run_on_the_hosts_thread_between_its_own_callbacks))
