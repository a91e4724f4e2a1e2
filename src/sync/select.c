/* Selecting holds one channel's lock at a time. It carries out a case only while it is on no queue.
 * If one becomes ready as it is queueing, it withdraws and starts again. */
#include <tenure/alloc.h>

#include "control/delivery.h"
#include "platform/error.h"
#include "roots/fibers.h"
#include "sync/channel.h"

enum {
    WAITERS_ON_STACK = 4
};

static bool has_room_or_value(const tnr_case *wanted)
{
    size_t count = tnr_channel_length(wanted->channel);
    return __atomic_load_n(&wanted->channel->is_closed, __ATOMIC_SEQ_CST) ||
           (wanted->sends ? count < wanted->channel->capacity : count > 0);
}

/* Without the lock it is a hint, though a case that stays ready is sure to be seen. */
static bool looks_ready(const tnr_case *wanted)
{
    return wanted->channel &&
           (has_room_or_value(wanted) ||
            __atomic_load_n(&queue_of(wanted->channel, !wanted->sends)->first, __ATOMIC_SEQ_CST));
}

static bool is_ready(const tnr_case *wanted, const selection *own)
{
    const waiter *w = queue_of(wanted->channel, !wanted->sends)->first;
    while (w && ((const channel_waiter *)w)->selection == own)
        w = w->next;
    return w || has_room_or_value(wanted);
}

static uint64_t random_below(task *self, uint64_t limit)
{
    self->random = self->random * UINT64_C(6364136223846793005) + 2 * self->id + 1;
    return (self->random >> 32) * limit >> 32;
}

static tnr_status attempt_any(task *self, tnr_case *cases, size_t count, size_t *chosen)
{
    for (;;) {
        size_t ready = 0, index = 0;
        for (size_t i = 0; i < count; i++)
            if (looks_ready(&cases[i]) && random_below(self, ++ready) == 0)
                index = i;
        if (!ready)
            return TNR_TIMED_OUT;
        tnr_case wanted = {cases[index].channel, cases[index].sends ? cases[index].value : 0,
                           cases[index].sends};
        thread *partner = NULL;
        tnr_channel_lock(self, wanted.channel);
        tnr_status status = tnr_channel_attempt(self, &wanted, &partner);
        tnr_channel_unlock(self, wanted.channel, partner);
        if (status != TNR_TIMED_OUT) {
            tnr_store_value(public_of(self), &cases[ *chosen = index].value, wanted.value);
            return status;
        }
    }
}

typedef struct {
    selection selection;
    channel_waiter *waiters;
    size_t count;
    int priority;
} queued_cases;

/* False if it came to a case that is ready. */
static bool enqueue_all(task *self, const tnr_case *cases, size_t count, queued_cases *queued)
{
    bool ready = false;
    for (size_t i = 0; i < count && !ready; i++) {
        if (!cases[i].channel)
            continue;
        tnr_channel_lock(self, cases[i].channel);
        ready = is_ready(&cases[i], &queued->selection);
        if (!ready) {
            channel_waiter *w = &queued->waiters[queued->count++];
            tnr_channel_enqueue(self, &cases[i], w, &queued->selection, queued->priority);
            w->index = i;
        }
        tnr_channel_unlock(self, cases[i].channel, NULL);
    }
    return !ready;
}

/* Gives TNR_TIMED_OUT if no case has been carried out. The cases keep what the waiters refer to, so
 * those need no barrier until one receives. */
static tnr_status await_any(task *self, tnr_case *cases, size_t count, channel_waiter *waiters,
                            uint64_t *deadline, size_t *chosen)
{
    queued_cases queued = {
        .selection.has_many = true, .waiters = waiters, .priority = self->priority};
    if (enqueue_all(self, cases, count, &queued)) {
        wait_note note = {"a select on channels", &waiters->link.address, queued.count,
                          sizeof *waiters, .is_endless = true};
        if (tnr_await(self, &note, &queued.selection.done, queued.priority, *deadline) ==
            WAIT_TIMED_OUT)
            *deadline = 0;
    }
    channel_waiter *w = NULL;
    atomic_compare_exchange_strong(&queued.selection.chosen, &w, (channel_waiter *)&queued);
    for (size_t i = 0; i < queued.count; i++)
        if (&waiters[i] != w || !queued.selection.done)
            tnr_channel_withdraw(self, &waiters[i]);
    if (!w)
        return TNR_TIMED_OUT;
    tnr_store_value(public_of(self), &cases[ *chosen = w->index].value, w->value);
    return w->found_closed ? TNR_CLOSED : TNR_OK;
}

static tnr_status check_cases(tnr_thread *self, const tnr_case *cases, size_t count,
                              const size_t *chosen)
{
    tnr_status status = check_may_wait(self, "select");
    if (status == TNR_OK && (!chosen || (count && !cases)))
        return tnr_fail(TNR_INVALID,
                        "tnr_select needs its cases, and a place for the chosen index");
    if (status == TNR_OK && count > TNR_MAX_CASES)
        return tnr_fail(TNR_INVALID, "cannot select among %zu cases: the limit is %d", count,
                        TNR_MAX_CASES);
    for (size_t i = 0; status == TNR_OK && i < count; i++) {
        if (cases[i].channel)
            status = tnr_check_channel(cases[i].channel, "select");
        if (cases[i].sends)
            note_sharing(thread_of(self), (void *)cases[i].value);
    }
    return status;
}

tnr_status tnr_select(tnr_thread *self, tnr_case *cases, size_t count, uint64_t deadline,
                      size_t *chosen)
{
    IN_RUNTIME;
    tnr_status status = check_cases(self, cases, count, chosen);
    if (status != TNR_OK)
        return status;
    channel_waiter on_stack[WAITERS_ON_STACK],
        *waiters = count <= WAITERS_ON_STACK ? on_stack : NULL;
    do {
        deliver_in_wait(task_of(self));
        status = attempt_any(task_of(self), cases, count, chosen);
        if (status != TNR_TIMED_OUT || !deadline)
            break;
        if (!waiters && !(waiters = tnr_alloc_array(self, TNR_WORDS, 0, count, sizeof *waiters)))
            return tnr_error();
        status = await_any(task_of(self), cases, count, waiters, &deadline, chosen);
    } while (status == TNR_TIMED_OUT);
    return tnr_report_channel(status);
}
