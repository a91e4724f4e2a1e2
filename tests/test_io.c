/* Input and output, on one worker, so that a call that held it up would never end. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

enum {
    STREAM = 3 << 20
};

static int ends[2];

static void close_ends(void)
{
    require(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void *write_stream(tnr_thread *self, void *descriptor)
{
    uint8_t *bytes = tnr_alloc_sized(self, TNR_BYTES, STREAM);
    for (size_t i = 0; i < STREAM; i++)
        bytes[i] = (uint8_t)(i % 251);
    size_t length;
    assert_ok(tnr_write(self, *(int *)descriptor, bytes, STREAM, TNR_FOREVER, &length));
    require(length == STREAM);
    return NULL;
}

static void *read_stream(tnr_thread *self, void *descriptor)
{
    uint8_t bytes[10000];
    for (size_t total = 0, length; total < STREAM; total += length) {
        assert_ok(tnr_read(self, *(int *)descriptor, bytes, sizeof bytes, TNR_FOREVER, &length));
        require(length);
        for (size_t i = 0; i < length; i++)
            require(bytes[i] == (total + i) % 251);
    }
    return NULL;
}

/* Each round gets the numbers that the last one closed. */
FIBER_TEST(a_stream_arrives_whole_through_any_kind_of_descriptor)
{
    for (int round = 0; round < 8; round++) {
        int mode = round & 1 ? O_NONBLOCK : 0;
        require((round & 2 ? pipe2(ends, mode)
                           : socketpair(AF_UNIX, SOCK_STREAM | mode, 0, ends)) == 0);
        tnr_thread *writer = (round & 4 ? spawn : spawn_fiber)(write_stream, &ends[1]);
        read_stream(self, &ends[0]);
        join(writer);
        close_ends();
    }
    FILE *file = tmpfile();
    int descriptor = fileno(file);
    write_stream(self, &descriptor);
    lseek(descriptor, 0, SEEK_SET);
    assert_ok(tnr_wait_for_descriptor(self, descriptor, POLLIN, TNR_FOREVER));
    read_stream(self, &descriptor);
    size_t length = 1;
    require(tnr_read(self, descriptor, &(char){0}, 1, TNR_FOREVER, &length) == TNR_OK && !length);
    fclose(file);
}

FIBER_TEST(one_socket_is_read_and_written_at_once)
{
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    tnr_thread *fibers[4];
    for (size_t i = 0; i < 4; i++)
        fibers[i] = spawn_fiber(i < 2 ? write_stream : read_stream, &ends[i % 2]);
    for (size_t i = 0; i < 4; i++)
        join(fibers[i]);
    close_ends();
}

static void *read_until_closed(tnr_thread *self, void *unused)
{
    size_t length;
    require(tnr_read(self, ends[0], &(char){0}, 1, TNR_FOREVER, &length) == TNR_IO_ERROR &&
            errno == EBADF);
    return unused;
}

FIBER_TEST(a_fiber_that_waits_on_a_closed_descriptor_does_not_read_the_next_of_that_number)
{
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    tnr_thread *stale = spawn_fiber(read_until_closed, NULL);
    until(count_waits("a descriptor"));
    close_ends();
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    tnr_thread *writer = spawn_with((tnr_fiber_options){.priority = -1}, write_stream, &ends[1]);
    read_stream(self, &ends[0]);
    join(stale);
    join(writer);
    close_ends();
}

static void meet_deadlines_and_errors(tnr_thread *self)
{
    static char bytes[STREAM];
    size_t length;
    for (int is_pipe = 0; is_pipe < 2; is_pipe++) {
        require((is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
        assert_fails(tnr_read(self, ends[0], bytes, 1, 0, &length), TNR_TIMED_OUT, "a descriptor");
        assert_fails(tnr_read(self, ends[0], bytes, 1, tnr_after(TNR_MILLISECOND), &length),
                     TNR_TIMED_OUT, "a descriptor");
        require(tnr_with_timeout(self, TNR_MILLISECOND, read_stream, &ends[0], NULL) ==
                TNR_TIMED_OUT);
        require(tnr_write(self, ends[1], bytes, STREAM, tnr_after(TNR_MILLISECOND), &length) ==
                TNR_TIMED_OUT);
        require(length > 0 && length < STREAM);
        assert_ok(tnr_read(self, ends[0], bytes, 1, 0, &length));
        if (is_pipe)
            assert_fails(tnr_read(self, ends[1], bytes, 1, TNR_FOREVER, &length), TNR_IO_ERROR,
                         "Bad file");
        close(ends[0]);
        require(is_pipe || (tnr_write(self, ends[1], bytes, 1, TNR_FOREVER, NULL) == TNR_IO_ERROR &&
                            (errno == EPIPE || errno == ECONNRESET)));
        close(ends[1]);
    }
    assert_fails(tnr_read(self, ends[0], bytes, 1, TNR_FOREVER, &length), TNR_IO_ERROR,
                 "read from descriptor");
    assert_fails(tnr_read(self, -1, bytes, 1, TNR_FOREVER, &length), TNR_IO_ERROR, "Bad file");
    assert_fails(tnr_read(self, 0, bytes, 0, 0, &length), TNR_INVALID, "room for a byte");
    assert_fails(tnr_wait_for_descriptor(self, ends[0], POLLIN, TNR_FOREVER), TNR_INVALID,
                 "not open");
}

TEST(deadlines_and_errors_are_the_same_for_threads_and_fibers)
{
    meet_deadlines_and_errors(main_thread);
    in_fiber(meet_deadlines_and_errors);
}

static struct sockaddr_storage address;
static socklen_t address_size;

static int listen_on_loopback(int family, int backlog)
{
    int listener = socket(family, SOCK_STREAM, 0);
    struct sockaddr_in local = {.sin_family = (sa_family_t)family,
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
    address_size = sizeof address;
    /* A local socket that is bound to its family alone gets an abstract name. */
    require(bind(listener, (struct sockaddr *)&local,
                 family == AF_UNIX ? sizeof(sa_family_t) : sizeof local) == 0);
    require(listen(listener, backlog) == 0 &&
            getsockname(listener, (struct sockaddr *)&address, &address_size) == 0);
    return listener;
}

static void *connect_and_greet(tnr_thread *self, void *unused)
{
    int connection = socket(address.ss_family, SOCK_STREAM, 0);
    assert_ok(
        tnr_connect(self, connection, (struct sockaddr *)&address, address_size, TNR_FOREVER));
    require(!(fcntl(connection, F_GETFL) & O_NONBLOCK));
    assert_ok(tnr_write(self, connection, "hello", 5, TNR_FOREVER, NULL));
    close(connection);
    return unused;
}

FIBER_TEST(connections_are_made_and_refused)
{
    for (int is_local = 0; is_local < 2; is_local++) {
        int listener = is_local ? listen_on_loopback(AF_UNIX, 1) : listen_on_loopback(AF_INET, 100),
            connection;
        assert_fails(tnr_accept(self, listener, tnr_after(1000), &connection), TNR_TIMED_OUT,
                     "a descriptor");
        tnr_thread *clients[20];
        for (size_t i = 0; i < COUNT_OF(clients); i++)
            clients[i] = spawn_fiber(connect_and_greet, NULL);
        for (size_t i = 0, length; i < COUNT_OF(clients); i++) {
            char text[8] = "";
            assert_ok(tnr_accept(self, listener, TNR_FOREVER, &connection));
            assert_ok(tnr_read(self, connection, text, sizeof text, TNR_FOREVER, &length));
            require(strcmp(text, "hello") == 0 && close(connection) == 0);
        }
        for (size_t i = 0; i < COUNT_OF(clients); i++)
            join(clients[i]);
        require(shutdown(listener, SHUT_RD) == 0);
        connection = socket(address.ss_family, SOCK_STREAM, 0);
        assert_fails(
            tnr_connect(self, connection, (struct sockaddr *)&address, address_size, TNR_FOREVER),
            TNR_IO_ERROR, "refused");
        require(errno == ECONNREFUSED && close(connection) == 0 && close(listener) == 0);
    }
}

static void *yield_forever(tnr_thread *self, void *unused)
{
    for (;;)
        assert_ok(tnr_yield(self));
    return unused;
}

FIBER_TEST(a_descriptor_is_noticed_while_every_worker_is_busy)
{
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    for (int round = 0; round < 2; round++) {
        tnr_thread *busy = spawn_fiber(round ? spin_forever : yield_forever, NULL);
        tnr_thread *writer = spawn(write_stream, &ends[1]);
        read_stream(self, &ends[0]);
        join(writer);
        cancel(busy);
    }
    close_ends();
}

static void *await_child(tnr_thread *self, void *child)
{
    int status;
    assert_ok(tnr_wait_for_child(self, *(pid_t *)child, TNR_FOREVER, &status));
    return (void *)(intptr_t)status;
}

FIBER_TEST(a_child_is_waited_for_and_reaped)
{
    static char program[] = "sleep", seconds[] = "1000";
    pid_t child;
    require(posix_spawnp(&child, program, NULL, NULL, (char *[]){program, seconds, NULL},
                         environ) == 0);
    int lowest_free = dup(0);
    close(lowest_free);
    assert_fails(tnr_wait_for_child(self, child, tnr_after(1000), NULL), TNR_TIMED_OUT, "a child");
    require(tnr_with_timeout(self, TNR_MILLISECOND, await_child, &child, NULL) == TNR_TIMED_OUT);
    require(fcntl(lowest_free, F_GETFD) < 0);
    tnr_thread *fiber = spawn_fiber(await_child, &child);
    until(count_waits("a descriptor"));
    kill(child, SIGKILL);
    require(WTERMSIG((int)(intptr_t)result_of(fiber)) == SIGKILL);
    assert_fails(tnr_wait_for_child(self, child, TNR_FOREVER, NULL), TNR_IO_ERROR, "No child");
    assert_fails(tnr_wait_for_child(self, -1, TNR_FOREVER, NULL), TNR_INVALID, "not the id");
}

RUN_TESTS(
    ON_ONE_WORKER(a_fiber_that_waits_on_a_closed_descriptor_does_not_read_the_next_of_that_number),
    ON_ONE_WORKER(a_stream_arrives_whole_through_any_kind_of_descriptor),
    ON_ONE_WORKER(one_socket_is_read_and_written_at_once),
    ON_ONE_WORKER(deadlines_and_errors_are_the_same_for_threads_and_fibers),
    ON_ONE_WORKER(connections_are_made_and_refused),
    ON_ONE_WORKER(a_descriptor_is_noticed_while_every_worker_is_busy),
    ON_ONE_WORKER(a_child_is_waited_for_and_reaped))
