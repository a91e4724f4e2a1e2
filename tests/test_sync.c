/* Locks and waits. */
#include <sched.h>

#include "support.h"

enum {
    THREADS = 6
};

/* In the heap, and free to move whenever no lock in it is held or waited for. */
typedef struct {
    tnr_mutex mutex;
    tnr_condvar condvar;
    tnr_rwlock rwlock;
    tnr_spinlock spinlock;
    tnr_semaphore semaphore;
    long inside[3], queued, taken;
} shared;

static atomic_bool started, done;

static shared *make_shared(tnr_thread *self)
{
    roots[0] = tnr_alloc(self, TNR_KIND_AS(TNR_MOVES, shared));
    return (shared *)roots[0];
}

static void make_movable_shared(tnr_thread *self)
{
    make_shared(self);
}

static shared *the_shared(void)
{
    return (shared *)__atomic_load_n(&roots[0], __ATOMIC_SEQ_CST);
}

static void occupy(long *inside, uint64_t *random)
{
    /* An interrupt that unwound from here would leave the mark behind. */
    tnr_disable_interrupts(tnr_self());
    require(__atomic_fetch_add(inside, 1, __ATOMIC_SEQ_CST) == 0);
    if (next_random(random) % 64 == 0)
        sched_yield();
    __atomic_fetch_sub(inside, 1, __ATOMIC_SEQ_CST);
    tnr_enable_interrupts(tnr_self());
}

static void use_one_lock(tnr_thread *self, uint64_t *random)
{
    shared *s = the_shared();
    uint64_t deadline = next_random(random) % 8 ? TNR_FOREVER : tnr_after(20 * TNR_MICROSECOND);
    uint64_t choice = next_random(random) % 5;
    if (choice < 2 && tnr_mutex_lock(self, &s->mutex, deadline) == TNR_OK) {
        if (choice)
            tnr_condvar_wait(self, &s->condvar, &s->mutex, tnr_after(50 * TNR_MICROSECOND));
        else
            assert_ok(tnr_condvar_notify(self, &s->condvar));
        occupy(&s->inside[0], random);
        assert_ok(tnr_mutex_unlock(self, &s->mutex));
    } else if (choice == 2 && tnr_rwlock_write(self, &s->rwlock, deadline) == TNR_OK) {
        occupy(&s->inside[1], random);
        assert_ok(tnr_rwlock_unlock(self, &s->rwlock));
    } else if (choice == 3 && tnr_rwlock_read(self, &s->rwlock, deadline) == TNR_OK) {
        assert_ok(tnr_rwlock_read(self, &s->rwlock, TNR_FOREVER));
        require(!s->inside[1]);
        assert_ok(tnr_rwlock_unlock(self, &s->rwlock));
        assert_ok(tnr_rwlock_unlock(self, &s->rwlock));
    } else if (choice == 4 && tnr_spinlock_lock(self, &s->spinlock, deadline) == TNR_OK) {
        occupy(&s->inside[2], random);
        assert_ok(tnr_spinlock_unlock(self, &s->spinlock));
    }
}

static void *use_locks(tnr_thread *self, void *random)
{
    for (tnr_enable_interrupts(self); !done;)
        use_one_lock(self, random);
    tnr_disable_interrupts(self);
    return NULL;
}

static _Atomic long throws, ready;

static void *use_locks_through_throws(tnr_thread *self, void *seed)
{
    uint64_t random = (uintptr_t)seed;
    tnr_disable_interrupts(self);
    for (ready++; tnr_catch(self, TAG, use_locks, &random, NULL) == TNR_THROWN;)
        throws++;
    return NULL;
}

TEST(locks_exclude_and_lose_no_wake_up_under_deadlines_collections_and_interrupts_that_unwind)
{
    elsewhere(make_movable_shared);
    done = false;
    uint64_t random = test_seed();
    tnr_thread *threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = spawn(use_locks_through_throws, (void *)next_random(&random));
    while (ready < THREADS)
        sched_yield();
    for (long sent = 1; sent <= 5000; sent++) {
        send_interrupt(threads[next_random(&random) % THREADS], throw_interrupt, NULL);
        if (sent % 50 == 0)
            collect(TNR_COLLECT_COMPACT);
        while (throws < sent)
            assert_ok(tnr_sleep_until(main_thread, tnr_after(20 * TNR_MICROSECOND)));
    }
    done = true;
    for (size_t i = 0; i < THREADS; i++)
        join(threads[i]);
    const shared *s = the_shared();
    assert_true(!s->mutex.owner && !s->rwlock.state && !s->spinlock.owner);
}

enum {
    ITEMS = 20000
};

static void *consume(tnr_thread *self, void *unused)
{
    for (int i = 0; i < ITEMS / 4; i++) {
        shared *s = the_shared();
        assert_ok(tnr_mutex_lock(self, &s->mutex, TNR_FOREVER));
        assert_ok(tnr_mutex_lock_recursive(self, &s->mutex, TNR_FOREVER));
        while (!s->queued)
            assert_ok(tnr_condvar_wait(self, &s->condvar, &s->mutex, TNR_FOREVER));
        s->queued--;
        s->taken++;
        assert_ok(tnr_mutex_unlock(self, &s->mutex));
        assert_ok(tnr_mutex_unlock(self, &s->mutex));
        assert_ok(tnr_semaphore_post(self, &s->semaphore, 1));
    }
    return unused;
}

static void do_nothing(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
}

TEST(a_bounded_queue_delivers_everything_while_its_waiters_are_interrupted)
{
    shared *s = make_shared(main_thread);
    assert_ok(tnr_semaphore_post(main_thread, &s->semaphore, 2));
    tnr_thread *consumers[4];
    for (size_t i = 0; i < 4; i++)
        consumers[i] = spawn(consume, NULL);
    for (int i = 0; i < ITEMS; i++) {
        assert_ok(tnr_semaphore_wait(main_thread, &s->semaphore, TNR_FOREVER));
        tnr_interrupt(main_thread, tnr_thread_id_of(consumers[i % 4]), do_nothing, NULL);
        assert_ok(tnr_mutex_lock(main_thread, &s->mutex, TNR_FOREVER));
        s->queued++;
        assert_ok(tnr_mutex_unlock(main_thread, &s->mutex));
        assert_ok(tnr_condvar_notify(main_thread, &s->condvar));
    }
    for (size_t i = 0; i < 4; i++)
        join(consumers[i]);
    assert_true(s->taken == ITEMS && s->semaphore.count == 2);
}

TEST(waiting_for_oneself_and_releasing_what_one_lacks_are_errors)
{
    tnr_thread *self = main_thread;
    shared *s = make_shared(self);
    assert_fails(tnr_mutex_unlock(self, &s->mutex), TNR_WRONG_STATE, "does not hold");
    assert_fails(tnr_rwlock_unlock(self, &s->rwlock), TNR_WRONG_STATE, "does not hold");
    assert_fails(tnr_spinlock_unlock(self, &s->spinlock), TNR_WRONG_STATE, "does not hold");
    assert_fails(tnr_condvar_wait(self, &s->condvar, &s->mutex, 0), TNR_WRONG_STATE,
                 "does not hold");
    assert_fails(tnr_mutex_lock(NULL, &s->mutex, 0), TNR_NOT_ATTACHED, "record");
    assert_ok(tnr_mutex_lock(self, &s->mutex, 0));
    assert_fails(tnr_mutex_lock(self, &s->mutex, TNR_FOREVER), TNR_DEADLOCK, "already");
    assert_ok(tnr_spinlock_lock(self, &s->spinlock, 0));
    assert_fails(tnr_spinlock_lock(self, &s->spinlock, TNR_FOREVER), TNR_DEADLOCK, "already");
    assert_ok(tnr_rwlock_read(self, &s->rwlock, 0));
    assert_fails(tnr_rwlock_write(self, &s->rwlock, TNR_FOREVER), TNR_DEADLOCK, "already");
    assert_ok(tnr_rwlock_unlock(self, &s->rwlock));
    assert_ok(tnr_rwlock_write(self, &s->rwlock, 0));
    assert_fails(tnr_rwlock_read(self, &s->rwlock, TNR_FOREVER), TNR_DEADLOCK, "already");
    assert_ok(tnr_semaphore_post(self, &s->semaphore, 1));
    assert_fails(tnr_semaphore_post(self, &s->semaphore, SIZE_MAX), TNR_INVALID, "overflow");
}

static bool is_never_true(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    return false;
}

#define require_timeout(call)                   \
    (deadline = tnr_after(2 * TNR_MILLISECOND), \
     require((call) == TNR_TIMED_OUT && tnr_now() >= deadline))

static void time_out_everywhere(tnr_thread *self)
{
    shared *s = the_shared();
    tnr_mutex own = {0};
    uint64_t deadline;
    require_timeout(tnr_mutex_lock(self, &s->mutex, deadline));
    require_timeout(tnr_mutex_lock_recursive(self, &s->mutex, deadline));
    require_timeout(tnr_rwlock_read(self, &s->rwlock, deadline));
    require_timeout(tnr_rwlock_write(self, &s->rwlock, deadline));
    require_timeout(tnr_spinlock_lock(self, &s->spinlock, deadline));
    require_timeout(tnr_semaphore_wait(self, &s->semaphore, deadline));
    require_timeout(tnr_wait_until(self, &s->condvar, is_never_true, NULL, deadline));
    require_timeout(tnr_library_enter(self, deadline));
    assert_ok(tnr_mutex_lock(self, &own, 0));
    require_timeout(tnr_condvar_wait(self, &s->condvar, &own, deadline));
    assert_ok(tnr_mutex_unlock(self, &own));
}

TEST(every_wait_has_a_deadline)
{
    tnr_thread *self = main_thread;
    shared *s = make_shared(self);
    assert_ok(tnr_mutex_lock(self, &s->mutex, 0));
    assert_ok(tnr_rwlock_write(self, &s->rwlock, 0));
    assert_ok(tnr_spinlock_lock(self, &s->spinlock, 0));
    assert_ok(tnr_library_enter(self, 0));
    assert_ok(tnr_library_enter(self, 0));
    assert_ok(tnr_library_leave(self));
    elsewhere(time_out_everywhere);
    assert_ok(tnr_library_leave(self));
}

static tnr_mutex many[1000];

static void hold_many_and_end(tnr_thread *self)
{
    for (size_t i = 0; i < COUNT_OF(many); i++)
        assert_ok(tnr_mutex_lock(self, &many[i], 0));
    for (size_t i = 0; i < COUNT_OF(many); i += 3)
        assert_ok(tnr_mutex_unlock(self, &many[i]));
    for (size_t i = 0; i < COUNT_OF(many); i++)
        require(tnr_mutex_is_held(self, &many[i]) == (i % 3 != 0));
}

TEST(locks_are_released_in_any_order_and_at_the_end_of_their_thread)
{
    elsewhere(hold_many_and_end);
    for (size_t i = 0; i < COUNT_OF(many); i++)
        assert_int_equal(many[i].owner, 0);
}

static tnr_mutex mutex;
static tnr_condvar condvar;

static void *wait_on_condvar(tnr_thread *self, void *lock_first)
{
    if (lock_first)
        assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
    started = true;
    tnr_condvar_wait(self, &condvar, &mutex, TNR_FOREVER);
    abort_test("a wait that does not end", __FILE__, __LINE__);
    return NULL;
}

static void *wait_in_catch(tnr_thread *self, void *lock_inside)
{
    if (!lock_inside)
        assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
    require(tnr_catch(self, TAG, wait_on_condvar, lock_inside, NULL) == TNR_THROWN);
    require(tnr_mutex_is_held(self, &mutex) == !lock_inside);
    return NULL;
}

static void use_the_mutex(tnr_thread *self, void *unused)
{
    (void)unused;
    require(tnr_mutex_unlock(self, &mutex) == TNR_WRONG_STATE);
    assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
    assert_ok(tnr_mutex_unlock(self, &mutex));
    done = true;
}

TEST(unwinding_out_of_a_wait_takes_the_mutex_back_only_if_it_is_needed)
{
    for (uintptr_t lock_inside = 0; lock_inside < 2; lock_inside++) {
        started = done = false;
        tnr_thread *waiter = spawn(wait_in_catch, (void *)lock_inside);
        spin_until(&started);
        assert_ok(tnr_mutex_lock(main_thread, &mutex, TNR_FOREVER));
        send_interrupt(waiter, use_the_mutex, NULL);
        assert_ok(tnr_mutex_unlock(main_thread, &mutex));
        spin_until(&done);
        assert_ok(tnr_mutex_lock(main_thread, &mutex, TNR_FOREVER));
        send_interrupt(waiter, throw_interrupt, NULL);
        if (!lock_inside)
            assert_ok(tnr_mutex_unlock(main_thread, &mutex));
        join(waiter);
    }
}

static _Atomic int waiting;

static void *wait_for_item(tnr_thread *self, void *unused)
{
    assert_ok(tnr_mutex_lock(self, &mutex, TNR_FOREVER));
    for (waiting++; !done;)
        assert_ok(tnr_condvar_wait(self, &condvar, &mutex, TNR_FOREVER));
    return unused;
}

TEST(a_waiter_that_unwinds_passes_its_notification_on)
{
    done = false;
    tnr_thread *waiters[2];
    for (int i = 0; i < 2; i++) {
        waiters[i] = spawn(wait_for_item, NULL);
        while (waiting <= i)
            sched_yield();
        assert_ok(
            tnr_sleep_until(main_thread, tnr_after(5 * TNR_MILLISECOND))); /* orders them, mostly */
    }
    assert_ok(tnr_mutex_lock(main_thread, &mutex, TNR_FOREVER));
    done = true;
    assert_ok(tnr_condvar_notify(main_thread, &condvar));
    assert_ok(tnr_terminate(main_thread, tnr_thread_id_of(waiters[0])));
    assert_int_equal(tnr_thread_join(main_thread, waiters[0], TNR_FOREVER, NULL), TNR_TERMINATED);
    assert_ok(tnr_mutex_unlock(main_thread, &mutex));
    join(waiters[1]);
}

static volatile long counters[2];

static void *count(tnr_thread *self, void *unused)
{
    for (started = true; !done;) {
        tnr_atomic_begin(self);
        counters[0]++;
        counters[1]++;
        tnr_atomic_end(self);
    }
    return unused;
}

static void *look_at_counters(tnr_thread *self, void *unused)
{
    (void)unused;
    long first = counters[0];
    node *list = make_list(self, 20000);
    require(counters[0] == first && counters[1] == first);
    require(tnr_sleep_until(self, 0) == TNR_WRONG_STATE);
    return list;
}

TEST(an_exclusive_function_sees_the_others_at_rest_and_may_allocate)
{
    started = done = false;
    tnr_thread *counter = spawn(count, NULL);
    spin_until(&started);
    for (int round = 0; round < 300; round++) {
        void *list;
        assert_ok(tnr_run_exclusive(main_thread, look_at_counters, NULL, &list));
        assert_true(is_list(list, 20000));
    }
    assert_true(collection_count() > 0);
    done = true;
    join(counter);
}

RUN_TESTS(
    WITH_RUNTIME(a_waiter_that_unwinds_passes_its_notification_on),
    WITH_RUNTIME(
        locks_exclude_and_lose_no_wake_up_under_deadlines_collections_and_interrupts_that_unwind),
    WITH_RUNTIME(a_bounded_queue_delivers_everything_while_its_waiters_are_interrupted),
    WITH_RUNTIME(waiting_for_oneself_and_releasing_what_one_lacks_are_errors),
    WITH_RUNTIME(every_wait_has_a_deadline),
    WITH_RUNTIME(locks_are_released_in_any_order_and_at_the_end_of_their_thread),
    WITH_RUNTIME(unwinding_out_of_a_wait_takes_the_mutex_back_only_if_it_is_needed),
    WITH_RUNTIME(an_exclusive_function_sees_the_others_at_rest_and_may_allocate))
