/* What sending, receiving and selecting share.
 *
 * All of a channel changes under its lock, in a section. A waiter is on its owner's stack, or in an
 * array that only that refers to. Whoever claims one moves the value for both, so a thread that has
 * been woken has nothing left to do or to lose. */
#pragma once

#include <tenure/barrier.h>
#include <tenure/channel.h>

#include "control/wait.h"

struct tnr_channel {
    futex_lock lock;
    _Atomic uint16_t generation; /* of the process whose waiters it has */
    bool is_closed, has_references;
    wait_queue receivers, senders;
    size_t capacity, first, count;
    _Alignas(2 * WORD_SIZE) uintptr_t unused;
    tnr_value *buffer; /* last, so that a pointer to the next channel does not keep this one */
};

/* One call's wait, on any number of channels. */
typedef struct {
    atomic_bool done;
    bool has_many;                           /* so it must be claimed by an exchange */
    _Atomic(struct channel_waiter *) chosen; /* or itself, if its thread has given up */
} selection;

typedef struct channel_waiter {
    waiter link; /* its address is the channel */
    selection *selection;
    tnr_value value;
    size_t index; /* of its case */
    bool sends, is_linked, found_closed;
} channel_waiter;

tnr_status tnr_channels_open(void);

/* In the child of a fork. */
void tnr_channels_forget_waiters(void);

/* These two begin and end a section. The second also wakes a thread, unless that is null. */
void tnr_channel_lock(task *self, tnr_channel *channel);
void tnr_channel_unlock(task *self, tnr_channel *channel, thread *partner);

static inline wait_queue *queue_of(tnr_channel *channel, bool sends)
{
    return sends ? &channel->senders : &channel->receivers;
}

/* With the lock: carries out a case, giving TNR_OK or TNR_CLOSED, or else gives TNR_TIMED_OUT. It
 * sets `partner` if there is one to wake. */
tnr_status tnr_channel_attempt(task *self, tnr_case *wanted, thread **partner);

/* With the lock: queues a waiter for a case. */
void tnr_channel_enqueue(task *self, const tnr_case *wanted, channel_waiter *w, selection *s,
                         int priority);

/* Takes the lock, so afterwards nobody else uses the waiter. */
void tnr_channel_withdraw(task *self, channel_waiter *w);

tnr_status tnr_check_channel(const tnr_channel *channel, const char *action);

/* Sets the message for a result. */
tnr_status tnr_report_channel(tnr_status status);
