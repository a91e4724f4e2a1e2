/* A thread's log of the slots that it has stored into since the last collection.
 *
 * A card stands for 32 slots, and looking at one may be a cache miss. So a store that has no others
 * near it is logged, and its card stays clean. The card is dirtied instead once it is seen twice,
 * and further stores there cost nothing.
 */
#pragma once

#include "heap/space.h"

enum {
    RECENT_CARDS = 256
};

typedef struct {
    const void **slots;
    uint32_t count, capacity;
    uint32_t recent[RECENT_CARDS]; /* the low bits of cards' numbers */
} store_log;

/* False if the log is as long as it may be, or there is no memory. */
bool tnr_store_log_grow(store_log *log);
void tnr_store_log_free(store_log *log);

/* The owner calls it in a section. False if the card is to be dirtied instead. */
static inline bool log_store(store_log *log, const void *slot)
{
    uint32_t card = (uint32_t)((uintptr_t)slot >> TNR_CARD_SHIFT);
    uint32_t *recent = &log->recent[card % RECENT_CARDS];
    if (*recent == card || !tnr_space.blocks[block_number((uintptr_t)slot)].logs_stores ||
        (log->count == log->capacity && !tnr_store_log_grow(log)))
        return false;
    *recent = card;
    log->slots[log->count++] = slot;
    return true;
}

/* The rest need the world stopped. A slot may come more than once, and may be in a young cell. */
typedef void logged_slot_function(void *data, const void *slot);
void tnr_each_logged_slot(logged_slot_function *function, void *data);
void tnr_store_logs_reset(void);
