#include "control/interrupts.h"

#include <stdlib.h>

#include "control/frames.h"
#include "control/lifecycle.h"
#include "control/registry.h"
#include "control/timers.h"
#include "platform/error.h"

static bool enqueue(task *self, tnr_thread_id id, queued_interrupt *entry, void *argument)
{
    lock_control(self);
    task *target = tnr_find_task(id);
    if (target) {
        touch(&target->thread);
        note_sharing(&self->thread, argument);
        entry->argument = argument;
        *(target->first_interrupt ? &target->last_interrupt->next : &target->first_interrupt) =
            entry;
        target->last_interrupt = entry;
        tnr_post(target, PENDING_FUNCTIONS);
    }
    unlock_control(self);
    return target != NULL;
}

static tnr_status send_interrupt(tnr_thread *self, tnr_thread_id id,
                                 tnr_interrupt_function *function, void *argument)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "send an interrupt");
    if (status == TNR_OK)
        status = tnr_timers_start(task_of(self));
    if (status != TNR_OK)
        return status;
    if (!function)
        return tnr_fail(TNR_INVALID, "an interrupt needs a function");
    queued_interrupt *entry = malloc(sizeof *entry);
    if (!entry)
        return tnr_fail(TNR_NO_MEMORY, "no memory for an interrupt");
    *entry = (queued_interrupt){.function = function};
    if (enqueue(task_of(self), id, entry, argument))
        return TNR_OK;
    free(entry);
    return tnr_refuse_id(id);
}

tnr_status tnr_interrupt(tnr_thread *self, tnr_thread_id target, tnr_interrupt_function *function,
                         void *argument)
{
    tnr_status status = send_interrupt(self, target, function, argument);
    if (status == TNR_OK && target == task_of(self)->id)
        tnr_check_interrupts(self);
    return status;
}

static void terminate_self(tnr_thread *self, void *unused)
{
    tnr_end_thread(task_of(self), unused, true);
}

tnr_status tnr_terminate(tnr_thread *self, tnr_thread_id target)
{
    return tnr_interrupt(self, target, terminate_self, NULL);
}

void tnr_run_next_interrupt(task *self)
{
    lock_control(self);
    queued_interrupt *entry = self->first_interrupt;
    queued_interrupt taken = *entry;
    self->first_interrupt = taken.next;
    /* A sender sets the bit under the lock, so it is set exactly while the queue has entries. */
    if (!taken.next)
        clear_pending(self, PENDING_FUNCTIONS);
    unlock_control(self);
    free(entry);
    step_out_of_runtime(&self->thread);
    taken.function(public_of(self), taken.argument);
    enter_runtime(&self->thread);
}

static void *run_next(tnr_thread *self, void *unused)
{
    enter_runtime(thread_of(self));
    tnr_run_next_interrupt(task_of(self));
    step_out_of_runtime(thread_of(self));
    return unused;
}

void tnr_run_last_interrupts(task *self)
{
    /* One that ends the thread ends only itself. */
    bool terminated = self->terminated;
    while (self->first_interrupt) {
        public_of(self)->interrupts_disabled = 1;
        tnr_run_in_frame(self, &(frame){.type = THREAD_FRAME}, run_next, NULL);
    }
    self->terminated = terminated;
}

void tnr_drop_interrupts(task *t)
{
    for (queued_interrupt *entry = t->first_interrupt, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    t->first_interrupt = NULL;
    clear_pending(t, PENDING_FUNCTIONS);
}

void tnr_visit_interrupts(tnr_visitor *visitor, const task *t)
{
    for (queued_interrupt *entry = t->first_interrupt; entry; entry = entry->next)
        visitor->visit(visitor, (word *)&entry->argument, TNR_AMBIGUOUS);
}
