/* Channels: queues of one-word values between threads and fibers. Values come out in the order in
 * which they went in, and waiters are served by priority and then in order. Sending a value happens
 * before receiving it. */
#ifndef TENURE_CHANNEL_H
#define TENURE_CHANNEL_H

#include <tenure/kind.h>
#include <tenure/timeout.h>

TNR_BEGIN_DECLARATIONS

/* A heap object that never moves. Keep it in a pointer slot, a root or a local. */
typedef struct tnr_channel tnr_channel;

/* `type` is TNR_RAW, TNR_VALUE, or TNR_POINTER for pointers cast to tnr_value. With a capacity of
 * zero, a sender waits for a receiver. Returns null on failure. Collects. */
TNR_API tnr_channel *tnr_channel_new(tnr_thread *self, tnr_slot_type type, size_t capacity);

/* Gives TNR_CLOSED, and sends nothing, if the channel is or becomes closed. Waits. */
TNR_API tnr_status tnr_channel_send(tnr_thread *self, tnr_channel *channel, tnr_value value,
                                    uint64_t deadline);

/* `value` is null or a variable outside the heap, which is zero unless the result is TNR_OK. Gives
 * TNR_CLOSED once the channel is closed and empty. Waits. */
TNR_API tnr_status tnr_channel_receive(tnr_thread *self, tnr_channel *channel, tnr_value *value,
                                       uint64_t deadline);

/* Gives TNR_CLOSED if it was closed already. */
TNR_API tnr_status tnr_channel_close(tnr_thread *self, tnr_channel *channel);

/* How many values it holds now. */
TNR_API size_t tnr_channel_length(const tnr_channel *channel);

typedef struct {
    tnr_channel *channel; /* a case with none is never chosen */
    tnr_value value;      /* to send, or that was received */
    bool sends;
} tnr_case;

enum {
    TNR_MAX_CASES = 1 << 20
};

/* Carries out exactly one case, picked at random among those that are ready, and stores its index.
 * Gives TNR_CLOSED if that case's channel was closed. The cases must be where the collector sees
 * them: in locals, or in an array of kind TNR_WORDS. Waits. */
TNR_API tnr_status tnr_select(tnr_thread *self, tnr_case *cases, size_t count, uint64_t deadline,
                              size_t *chosen);

TNR_END_DECLARATIONS

#endif
