/* A ring of live messages, each of which lives until the ring comes round. */
#include <string.h>

#include "../gc/workload.h"
#include "stalls.h"

enum {
    LIVE = 200000,
    PUSHES = 2000000,
    MESSAGE_SIZE = 1024
};

typedef struct {
    unsigned char first;
    unsigned char rest[];
} message;

typedef struct {
    size_t length;
    message *slots[];
} ring;

static kind message_kind, ring_kind;

void workload_prepare(void)
{
    message_kind = ARRAY_KIND(message, rest, RAW);
    ring_kind = ARRAY_KIND(ring, slots, POINTER);
}

uint64_t workload_run(mutator *m)
{
    ring *r = NEW_ARRAY(m, ring_kind, ring, slots, LIVE);
    stalls_begin();
    for (int i = 0; i < PUSHES; i++) {
        message *pushed = NEW_ARRAY(m, message_kind, message, rest, MESSAGE_SIZE - 1);
        memset(pushed, i, MESSAGE_SIZE);
        release(m, r->slots[i % LIVE]);
        STORE(m, r->slots[i % LIVE], pushed);
        stalls_step();
    }
    stalls_report();
    uint64_t sum = 0;
    for (int i = 0; i < LIVE; i++)
        sum += r->slots[i]->rest[i % (MESSAGE_SIZE - 1)];
    return sum;
}
