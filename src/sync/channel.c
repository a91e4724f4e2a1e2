#include "sync/channel.h"

#include "control/delivery.h"
#include "heap/kinds.h"
#include "heap/space.h"
#include "platform/error.h"
#include "roots/fibers.h"
#include "thread/sleep.h"

static const kind *channel_kind;
static uint16_t generation;

tnr_status tnr_channels_open(void)
{
    const tnr_field buffer = {offsetof(tnr_channel, buffer), WORD_SIZE, TNR_POINTER};
    kind *k = tnr_kind_find(tnr_kind_add(
        &(tnr_kind_spec){"tnr_channel", .layout = {.size = sizeof(tnr_channel), &buffer, 1},
                         .mobility = TNR_NEVER_MOVES}));
    if (!k)
        return tnr_error();
    k->indexable = false;
    channel_kind = k;
    return TNR_OK;
}

void tnr_channels_forget_waiters(void)
{
    generation = (uint16_t)(generation + 2);
}

/* The first to use a channel after a fork drops the waiters, and the lock, of the threads that were
 * left behind. The generation is odd meanwhile. */
static TNR_COLD NEVER_INLINE void inherit(tnr_channel *c)
{
    for (uint16_t seen; (seen = c->generation) != generation; cpu_relax()) {
        if (seen == generation + 1 ||
            !atomic_compare_exchange_strong(&c->generation, &seen, (uint16_t)(generation + 1)))
            continue;
        c->lock = (futex_lock){0};
        c->receivers = c->senders = (wait_queue){0};
        c->generation = generation;
    }
}

inline void tnr_channel_lock(task *self, tnr_channel *c)
{
    tnr_atomic_begin(public_of(self));
    if (c->generation != generation)
        inherit(c);
    take_lock(&c->lock);
}

inline void tnr_channel_unlock(task *self, tnr_channel *c, thread *partner)
{
    drop_lock(&c->lock);
    if (partner)
        tnr_thread_wake(partner);
    tnr_atomic_end(public_of(self));
}

inline tnr_status tnr_check_channel(const tnr_channel *c, const char *action)
{
    const span *s = span_at((uintptr_t)c);
    return s && s->kind == channel_kind
               ? TNR_OK
               : tnr_fail(TNR_INVALID, "cannot %s: %p is not a channel", action, (const void *)c);
}

inline tnr_status tnr_report_channel(tnr_status status)
{
    if (status == TNR_OK)
        return status;
    return status == TNR_CLOSED ? tnr_fail(status, "the channel is closed")
                                : tnr_report_deadline("a channel");
}

tnr_channel *tnr_channel_new(tnr_thread *self, tnr_slot_type type, size_t capacity)
{
    static const tnr_kind arrays[] = {
        [TNR_RAW] = TNR_BYTES, [TNR_POINTER] = TNR_POINTERS, [TNR_VALUE] = TNR_VALUES};
    if (check_caller(self, "make a channel") != TNR_OK)
        return NULL;
    if ((unsigned)type >= COUNT_OF(arrays)) {
        tnr_fail(TNR_INVALID, "a channel's type must be TNR_RAW, TNR_POINTER or TNR_VALUE");
        return NULL;
    }
    tnr_value *buffer =
        capacity ? tnr_alloc_array(self, arrays[type], 0, capacity, WORD_SIZE) : NULL;
    if (capacity && !buffer) {
        tnr_fail(tnr_error(), "cannot make a channel with a capacity of %zu: %s", capacity,
                 tnr_error_message());
        return NULL;
    }
    return TNR_NEW(self, channel_kind->number, tnr_channel, .generation = generation,
                   .has_references = type != TNR_RAW, .capacity = capacity, .buffer = buffer);
}

size_t tnr_channel_length(const tnr_channel *c)
{
    /* It is out of date at once, so it needs no order. */
    return c ? __atomic_load_n(&c->count, __ATOMIC_RELAXED) : 0;
}

/* Takes the first waiter whose call is still open. */
ALWAYS_INLINE channel_waiter *claim(wait_queue *queue)
{
    for (channel_waiter *w; (w = (channel_waiter *)queue->first);) {
        unlink_waiter(queue, &w->link);
        w->is_linked = false;
        channel_waiter *none = NULL;
        if (!w->selection->has_many ||
            atomic_compare_exchange_strong(&w->selection->chosen, &none, w))
            return w;
    }
    return NULL;
}

/* Returns the thread to wake. The waiter may be gone afterwards. */
ALWAYS_INLINE thread *complete(task *self, channel_waiter *w, tnr_value value)
{
    thread *partner = w->link.thread;
    touch(partner);
    w->value = value;
    if (w->selection->has_many)
        tnr_remember(public_of(self), &w->value, value);
    /* Pairs with the load in tnr_await, and the wake-up orders it before the waiter's next sleep.
     */
    atomic_store_explicit(&w->selection->done, true, memory_order_release);
    return partner;
}

ALWAYS_INLINE void put(task *self, tnr_channel *c, tnr_value value)
{
    size_t at = c->first + c->count++;
    tnr_value *slot = &c->buffer[at < c->capacity ? at : at - c->capacity];
    if (c->has_references)
        tnr_store_value(public_of(self), slot, value);
    else
        *slot = value;
}

ALWAYS_INLINE tnr_value take(tnr_channel *c)
{
    tnr_value value = c->buffer[c->first];
    c->buffer[c->first] = 0;
    c->first = c->first + 1 < c->capacity ? c->first + 1 : 0;
    c->count--;
    return value;
}

ALWAYS_INLINE tnr_status attempt_send(task *self, tnr_channel *c, tnr_value value, thread **partner)
{
    if (c->is_closed)
        return TNR_CLOSED;
    channel_waiter *receiver = claim(&c->receivers);
    if (receiver)
        *partner = complete(self, receiver, value);
    else if (c->count < c->capacity)
        put(self, c, value);
    else
        return TNR_TIMED_OUT;
    return TNR_OK;
}

ALWAYS_INLINE tnr_status attempt_receive(task *self, tnr_channel *c, tnr_value *value,
                                         thread **partner)
{
    channel_waiter *sender = c->is_closed ? NULL : claim(&c->senders);
    if (!sender && !c->count)
        return c->is_closed ? TNR_CLOSED : TNR_TIMED_OUT;
    if (!c->count) {
        *value = sender->value;
    } else {
        *value = take(c);
        if (sender)
            put(self, c, sender->value);
    }
    if (sender)
        *partner = complete(self, sender, sender->value);
    return TNR_OK;
}

inline __attribute__((always_inline)) tnr_status tnr_channel_attempt(task *self, tnr_case *wanted,
                                                                     thread **partner)
{
    return wanted->sends ? attempt_send(self, wanted->channel, wanted->value, partner)
                         : attempt_receive(self, wanted->channel, &wanted->value, partner);
}

inline void tnr_channel_enqueue(task *self, const tnr_case *wanted, channel_waiter *w, selection *s,
                                int priority)
{
    *w = (channel_waiter){
        .link = {.address = wanted->channel, .thread = &self->thread, .priority = priority},
        .selection = s,
        .value = wanted->sends ? wanted->value : 0,
        .sends = wanted->sends,
        .is_linked = true};
    link_waiter(queue_of(wanted->channel, w->sends), &w->link);
}

void tnr_channel_withdraw(task *self, channel_waiter *w)
{
    tnr_channel *c = (tnr_channel *)w->link.address;
    tnr_channel_lock(self, c);
    if (w->is_linked)
        unlink_waiter(queue_of(c, w->sends), &w->link);
    tnr_channel_unlock(self, c, NULL);
}

/* Entered with the lock. Gives TNR_TIMED_OUT if the case is still to be done. */
ALWAYS_INLINE tnr_status await_partner(task *self, tnr_case *wanted, uint64_t *deadline)
{
    selection s = {0};
    channel_waiter w;
    tnr_channel_enqueue(self, wanted, &w, &s, self->priority);
    tnr_channel_unlock(self, wanted->channel, NULL);
    wait_note note = {wanted->sends ? "a send on a channel" : "a receive from a channel",
                      &w.link.address, .count = 1, .is_endless = true};
    wait_result result = tnr_await(self, &note, &s.done, w.link.priority, *deadline);
    if (result != WAIT_WOKEN)
        tnr_channel_withdraw(self, &w);
    if (result == WAIT_TIMED_OUT)
        *deadline = 0;
    if (!s.done)
        return TNR_TIMED_OUT;
    wanted->value = w.value;
    return w.found_closed ? TNR_CLOSED : TNR_OK;
}

ALWAYS_INLINE tnr_status carry_out(task *self, tnr_case *wanted, uint64_t deadline)
{
    const char *action = wanted->sends ? "send" : "receive";
    tnr_status status = check_may_wait(public_of(self), action);
    if (status == TNR_OK)
        status = tnr_check_channel(wanted->channel, action);
    if (status != TNR_OK)
        return status;
    if (wanted->sends)
        note_sharing(&self->thread, (void *)wanted->value);
    do {
        deliver_in_wait(self);
        thread *partner = NULL;
        tnr_channel_lock(self, wanted->channel);
        status = tnr_channel_attempt(self, wanted, &partner);
        if (status != TNR_TIMED_OUT || !deadline) {
            tnr_channel_unlock(self, wanted->channel, partner);
            break;
        }
        status = await_partner(self, wanted, &deadline);
    } while (status == TNR_TIMED_OUT);
    return tnr_report_channel(status);
}

tnr_status tnr_channel_send(tnr_thread *self, tnr_channel *c, tnr_value value, uint64_t deadline)
{
    IN_RUNTIME;
    return carry_out(task_of(self), &(tnr_case){c, value, true}, deadline);
}

tnr_status tnr_channel_receive(tnr_thread *self, tnr_channel *c, tnr_value *value,
                               uint64_t deadline)
{
    IN_RUNTIME;
    tnr_case wanted = {.channel = c};
    tnr_status status = carry_out(task_of(self), &wanted, deadline);
    if (value)
        *value = wanted.value;
    return status;
}

tnr_status tnr_channel_close(tnr_thread *self, tnr_channel *c)
{
    IN_RUNTIME;
    tnr_status status = check_caller(self, "close a channel");
    if (status == TNR_OK)
        status = tnr_check_channel(c, "close a channel");
    if (status != TNR_OK)
        return status;
    tnr_channel_lock(task_of(self), c);
    status = c->is_closed ? TNR_CLOSED : TNR_OK;
    c->is_closed = true;
    /* One at a time, so that no stop waits for all. */
    for (channel_waiter *w; (w = claim(&c->receivers)) || (w = claim(&c->senders));) {
        w->found_closed = true;
        tnr_channel_unlock(task_of(self), c, complete(task_of(self), w, w->value));
        tnr_channel_lock(task_of(self), c);
    }
    tnr_channel_unlock(task_of(self), c, NULL);
    return tnr_report_channel(status);
}
