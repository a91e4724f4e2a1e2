/* Built with -O2, -fPIC and -flto, where a compiler keeps the addresses of thread-local variables.
 */
#include <signal.h>
#include <unistd.h>

#include "support.h"

enum {
    MIGRATIONS = 200
};

static sem_t outside;
static _Atomic long migrations;

static void *post_outside(tnr_thread *self, void *unused)
{
    (void)self;
    sem_post(&outside);
    return unused;
}

/* The call ends only after the worker has been replaced, so the fiber goes on with the new one. */
static void *migrate_in_waits(tnr_thread *self, void *unused)
{
    for (int i = 1; i <= MIGRATIONS; i++) {
        pid_t before = gettid();
        node *list = make_list(self, 10);
        errno = i;
        tnr_thread *other = spawn_fiber(post_outside, NULL);
        await(self, &outside);
        migrations += gettid() != before;
        require(errno == i && close(-1) < 0 && errno == EBADF && tnr_self() == self);
        assert_fails(tnr_thread_join(self, self, 0, NULL), TNR_DEADLOCK, "itself");
        require(is_list(new_node(self, list, 10), 11) && !self->foreign_depth);
        join(other);
    }
    return unused;
}

TEST(a_fiber_that_moves_in_a_wait_keeps_errno_and_its_record)
{
    start_with((tnr_options){.workers = 1, .stress = 50});
    sem_init(&outside, 0, 0);
    join(spawn_fiber(migrate_in_waits, NULL));
    assert_true(migrations > MIGRATIONS / 2);
}

static _Thread_local void *signal_stack;

static void check_signal_stack(void)
{
    stack_t current;
    require(sigaltstack(NULL, &current) == 0 && (!signal_stack || signal_stack == current.ss_sp));
    signal_stack = current.ss_sp;
}

static void *migrate_anywhere(tnr_thread *self, void *unused)
{
    static void (*volatile check)(void) = check_signal_stack;
    node *holder = new_node(self, NULL, 0);
    tnr_semaphore semaphore = {0};
    for (pid_t last = 0; migrations < MIGRATIONS;) {
        for (int i = 0; i < 100; i++) {
            TNR_STORE(self, holder->next, make_list(self, 3));
            require(tnr_self() == self && is_list(holder->next, 3));
            tnr_handle *handle = tnr_handle_new(self, holder);
            require(handle && tnr_handle_free(self, handle) == TNR_OK);
        }
        assert_ok(tnr_semaphore_post(self, &semaphore, 1));
        tnr_foreign_begin(self);
        check();
        migrations += last && gettid() != last;
        last = gettid();
        tnr_foreign_end(self);
    }
    return unused;
}

TEST(a_fiber_that_moves_at_any_instruction_leaves_each_worker_its_own_state)
{
    start_with((tnr_options){.workers = 2, .verify = true});
    migrations = 0;
    tnr_thread *fibers[3];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_with((tnr_fiber_options){.migration = TNR_MIGRATES_ANYWHERE},
                               migrate_anywhere, NULL);
    for (size_t i = 0; migrations < MIGRATIONS; i++) {
        tnr_set_priority(main_thread, tnr_thread_id_of(fibers[i % 3]), -1);
        tnr_set_priority(main_thread, tnr_thread_id_of(fibers[(i + 2) % 3]), 0);
        assert_ok(tnr_sleep_until(main_thread, tnr_after(100 * TNR_MICROSECOND)));
    }
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        join(fibers[i]);
}

RUN_TESTS(WITH_OPTIONS(a_fiber_that_moves_in_a_wait_keeps_errno_and_its_record),
          WITH_OPTIONS(a_fiber_that_moves_at_any_instruction_leaves_each_worker_its_own_state))
