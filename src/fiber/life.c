#include "fiber/life.h"

#include "control/delivery.h"
#include "control/held.h"
#include "control/lifecycle.h"
#include "control/registry.h"
#include "control/stack_guard.h"
#include "control/wait.h"
#include "fiber/dispatch.h"
#include "fiber/scheduler.h"
#include "fiber/stacks.h"
#include "platform/native_thread.h"
#include "thread/sleep.h"

/* A fiber that is terminated before it begins never does. */
static void *call_function(tnr_thread *self, void *argument)
{
    if (pending_interrupts(thread_of(self)) & ~(uint32_t)PENDING_PREEMPTION)
        tnr_deliver_interrupts(self);
    return task_of(self)->function(self, argument);
}

static last_switch run_fiber(void *record, void *first_worker)
{
    fiber *self = record;
    task *t = &self->task;
    tnr_fiber_arrive(self, first_worker);
    tnr_run_spawned(t, call_function);
    tnr_forget_stack_locks(t);
    tnr_wind_up(t);
    tnr_atomic_begin(public_of(t));
    __atomic_store_n(&t->ended, true, __ATOMIC_RELAXED); /* the next store orders it */
    self->is_done = true;
    return tnr_fiber_finish(self, self->joiner);
}

static void free_fiber(worker *w, fiber *f)
{
    record_of(f)->transfer = NULL;
    tnr_free_fiber(w, f);
}

void tnr_fiber_has_left(worker *w, fiber *f)
{
    record_of(f)->suspended_at = NULL;
    record_of(f)->fake_stack = NULL;
    record_of(f)->shares_stack = false;
    if (atomic_fetch_or(&f->fate, STACK_IS_LEFT) & CLAIMED_BY_OWNER)
        free_fiber(w, f);
}

bool tnr_fiber_is_in_use(const thread *t)
{
    const fiber *f = (const fiber *)t;
    return !(f->fate & CLAIMED_BY_OWNER) || !(f->fate & STACK_IS_LEFT || f->is_done);
}

/* Sets what the last fiber in this record may have left changed. The queue's lock publishes it all.
 */
static void renew(fiber *f, const tnr_fiber_options *options)
{
    task *t = &f->task;
    thread *record = &t->thread;
    record->public.interrupted = 0;
    record->public.atomic_depth = 1;
    record->public.interrupts_disabled = 0;
    record->public.pending_interrupts = 0;
    record->can_suspend = true;
    record->deferred_handler = NULL;
    if (reserve_is_open(t))
        t->reserve = (memory_range){0};
    POKE(t->masked_signals, 0);
    POKE(t->priority, options->priority);
    t->own_priority = options->priority;
    t->inherited_priority = TNR_LOWEST_PRIORITY;
    t->ended = t->terminated = false;
    t->attach_count = 1;
    if (options->name || t->name[0])
        tnr_copy_name(t->name, sizeof t->name, options->name);
    POKE(t->is_known, false);
    t->id = next_fiber_id(record->slot, t->id);
    f->migration = options->migration;
    f->seat = NULL;
    POKE(f->is_done, false);
    f->error.status = TNR_OK;
}

static tnr_status check_spawn(tnr_thread *self, const tnr_fiber_options *options,
                              tnr_function *function)
{
    tnr_status status = check_may_wait(self, "spawn a fiber");
    if (status != TNR_OK)
        return status;
    if (!function)
        return tnr_fail(TNR_INVALID, "tnr_fiber_spawn needs a function");
    if ((unsigned)options->migration > TNR_NEVER_MIGRATES)
        return tnr_fail(TNR_INVALID, "%d is not a tnr_migration", (int)options->migration);
    status = options->priority ? tnr_check_priority(options->priority) : TNR_OK;
    return status != TNR_OK || tnr_scheduler.is_running ? status
                                                        : tnr_scheduler_start(task_of(self));
}

tnr_status tnr_fiber_spawn(tnr_thread *self, const tnr_fiber_options *options,
                           tnr_function *function, void *argument, tnr_thread **spawned)
{
    IN_RUNTIME;
    static const tnr_fiber_options defaults;
    options = options ? options : &defaults;
    tnr_status status = check_spawn(self, options, function);
    if (status != TNR_OK)
        return status;
    fiber *f = tnr_take_fiber(thread_of(self), options->stack_size);
    if (!f)
        return tnr_error();
    renew(f, options);
    note_sharing(thread_of(self), argument);
    thread *record = record_of(f);
    f->task.function = function;
    record->transfer = argument;
    record->carrier = thread_of(self)->carrier;
    record->suspended_at = tnr_cpu_prepare(record->stack.high, run_fiber, f);
    POKE(f->fate, spawned ? 0 : CLAIMED_BY_OWNER);
    atomic_store_explicit(&f->task.is_listed, true, memory_order_release); /* pairs with a finder */
    if (spawned)
        *spawned = &record->public;
    tnr_make_ready(f);
    tnr_atomic_end(self);
    return TNR_OK;
}

/* False if it has been claimed already. */
static bool claim(task *self, fiber *f)
{
    tnr_atomic_begin(public_of(self));
    uint32_t fate = atomic_fetch_or(&f->fate, CLAIMED_BY_OWNER);
    if (fate == STACK_IS_LEFT && !was_left_in_parent(record_of(f)))
        free_fiber(self->thread.carrier->worker, f);
    tnr_atomic_end(public_of(self));
    return !(fate & CLAIMED_BY_OWNER);
}

static bool is_unclaimed(const fiber *f, tnr_thread_id id)
{
    return !(f->fate & CLAIMED_BY_OWNER) && f->task.id == id;
}

/* The joined fiber goes next if it can, and then the joiner, so a tree of fibers is run depth
 * first, in few stacks. */
ALWAYS_INLINE wait_result await_end(task *self, fiber *f, uint64_t deadline)
{
    if (self->thread.can_suspend)
        seat_under(&self->thread)->favourite = f;
    wait_note note = {"the end", .holder = &(uintptr_t){(uintptr_t)f}, .is_endless = true};
    wait_result result = tnr_await(self, &note, &f->is_done, self->priority, deadline);
    POKE(f->joiner, NULL); /* at worst it is woken for nothing */
    if (result != WAIT_WOKEN)
        deliver_in_wait(self);
    return result;
}

/* The joiner names itself and then reads is_done, and the fiber does the reverse. */
tnr_status tnr_join_fiber(task *self, task *joined, uint64_t deadline, void **result)
{
    fiber *f = fiber_of(joined);
    tnr_thread_id id = joined->id;
    while (is_unclaimed(f, id) && !f->is_done) {
        if (was_left_in_parent(&joined->thread) ||
            (deadline == TNR_FOREVER && self->id == PEEK(tnr_scheduler.host)))
            return tnr_fail(
                TNR_DEADLOCK,
                "the fiber would never end: only this thread runs it, or a fork left it behind");
        thread *nobody = NULL;
        if (!atomic_compare_exchange_strong(&f->joiner, &nobody, &self->thread))
            return tnr_fail(TNR_INVALID, "cannot join a fiber that another is joining");
        if (await_end(self, f, deadline) == WAIT_TIMED_OUT)
            return tnr_report_deadline("a fiber");
    }
    void *value = joined->thread.transfer;
    bool terminated = joined->terminated;
    if (!is_unclaimed(f, id) || !claim(self, f))
        return tnr_refuse_claim("join");
    if (result)
        *result = value;
    return tnr_report_end(terminated);
}

tnr_status tnr_release_fiber(task *self, task *released)
{
    return claim(self, fiber_of(released)) ? TNR_OK : tnr_refuse_claim("release");
}

bool tnr_may_abandon(const thread *t)
{
    const fiber *f = (const fiber *)t;
    return t->wakeup == SUSPENDED && f->fate & CLAIMED_BY_OWNER && !f->task.is_known &&
           !t->shares_stack && t->waiting && t->waiting->count && t->waiting->is_endless &&
           t->waiting->is_interruptible;
}

void tnr_abandon(thread *t)
{
    set_pending(task_of(t), PENDING_ABANDONMENT);
    tnr_thread_wake(t);
}
