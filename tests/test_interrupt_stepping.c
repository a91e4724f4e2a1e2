/* An interrupt that unwinds, at each instruction of locking, binding and entering a cleanup. */

#include "stepper.h"
#include "support.h"

static sem_t start;
static atomic_bool sent, done;
static tnr_mutex mutex, outer_mutex;
static tnr_rwlock rwlock;
static tnr_spinlock spinlock;
static tnr_variable variable, other;
static volatile int bodies, cleanups;

/* It first uses what the sequence may be in the middle of using. */
static void bind_lock_and_throw(tnr_thread *self, void *unused)
{
    static tnr_mutex own;
    tnr_value before = tnr_variable_get(self, variable);
    require(before >= 1 && before <= 3);
    require(mutex.owner ||
            self->held_top[-1].lock != &mutex); /* unwinding would release it twice */
    tnr_bound binding = tnr_bind(self, variable, 99);
    assert_ok(tnr_mutex_lock(self, &own, 0));
    assert_ok(tnr_mutex_unlock(self, &own));
    tnr_unbind(self, binding);
    require(tnr_variable_get(self, variable) == before);
    throw_interrupt(self, unused);
}

static void *send_on_request(tnr_thread *self, void *unused)
{
    for (await(self, &start); !done; await(self, &start)) {
        send_interrupt(main_thread, bind_lock_and_throw, NULL);
        sent = true;
    }
    return unused;
}

static void request_interrupt(void)
{
    sent = false;
    sem_post(&start);
    spin_until(&sent);
}

static long steps;

static void *run_sequence(tnr_thread *self, void *sequence)
{
    bool happened = run_with_event_at(steps, *(void (**)(void))sequence, request_interrupt);
    tnr_check_interrupts(self);
    require(!happened);
    return NULL;
}

static void unwind_at_each_instruction(void (*sequence)(void), long least_steps)
{
    tnr_thread *self = main_thread;
    sem_init(&start, 0, 0);
    done = false;
    assert_ok(tnr_variable_new(self, TNR_VALUE, 0, &variable));
    assert_ok(tnr_variable_new(self, TNR_VALUE, 5, &other));
    tnr_bound outer = tnr_bind(self, variable, 1);
    assert_ok(tnr_mutex_lock(self, &outer_mutex, 0));
    const tnr_held_lock *held = self->held_top;
    tnr_thread *sender = spawn(send_on_request, NULL);
    for (tnr_status status = (steps = 0, TNR_THROWN); status == TNR_THROWN; steps++) {
        bodies = cleanups = 0;
        status = tnr_catch(self, TAG, run_sequence, &sequence, NULL);
        require(!mutex.owner && !rwlock.state && !spinlock.owner);
        require(tnr_mutex_is_held(self, &outer_mutex) && self->held_top == held);
        require(tnr_variable_get(self, variable) == 1 && !tnr_variable_is_bound(self, other));
        require(self->binding_top == outer.binding + 1 && cleanups >= bodies && cleanups <= 1);
        require(!self->interrupts_disabled && !self->foreign_depth && !tnr_is_atomic(self));
    }
    print_message("%ld instructions\n", steps);
    assert_true(steps >= least_steps);
    done = true;
    sem_post(&start);
    join(sender);
}

static void lock_and_unlock(void)
{
    tnr_mutex_lock(main_thread, &mutex, TNR_FOREVER);
    tnr_mutex_unlock(main_thread, &mutex);
}

TEST(a_mutex)
{
    unwind_at_each_instruction(lock_and_unlock, 25);
}

static void lock_recursively(void)
{
    tnr_mutex_lock_recursive(main_thread, &outer_mutex, TNR_FOREVER);
    tnr_mutex_lock_recursive(main_thread, &mutex, TNR_FOREVER);
    tnr_mutex_unlock(main_thread, &outer_mutex);
    tnr_mutex_unlock(main_thread, &mutex);
}

TEST(recursive_locks_released_out_of_order)
{
    unwind_at_each_instruction(lock_recursively, 100);
}

static void use_other_locks(void)
{
    tnr_rwlock_write(main_thread, &rwlock, TNR_FOREVER);
    tnr_spinlock_lock(main_thread, &spinlock, TNR_FOREVER);
    tnr_spinlock_unlock(main_thread, &spinlock);
    tnr_rwlock_unlock(main_thread, &rwlock);
}

TEST(a_read_write_lock_and_a_spinlock)
{
    unwind_at_each_instruction(use_other_locks, 100);
}

static void bind_and_unbind(void)
{
    tnr_bound first = tnr_bind(main_thread, variable, 2);
    tnr_bind(main_thread, other, 6);
    tnr_unbind(main_thread, tnr_bind(main_thread, variable, 3));
    tnr_unbind(main_thread, first);
}

TEST(bindings)
{
    unwind_at_each_instruction(bind_and_unbind, 50);
}

static void *count_body(tnr_thread *self, void *unused)
{
    (void)self;
    bodies++;
    return unused;
}

static void count_cleanup(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    cleanups += 100; /* which shows if it is cut short */
    cleanups -= 99;
}

static void protect(void)
{
    tnr_protect(main_thread, count_body, count_cleanup, NULL, NULL);
}

TEST(entering_and_leaving_a_cleanup)
{
    unwind_at_each_instruction(protect, 100);
}

RUN_TESTS(WITH_RUNTIME(a_mutex), WITH_RUNTIME(recursive_locks_released_out_of_order),
          WITH_RUNTIME(a_read_write_lock_and_a_spinlock), WITH_RUNTIME(bindings),
          WITH_RUNTIME(entering_and_leaving_a_cleanup))
