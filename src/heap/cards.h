/* Cards: a byte for each stretch of the heap, non-zero if a reference may have been stored there.
 *
 * Between collections, every slot of an old object that refers to a young one is on a dirty card in
 * a dirty block, or in a log (store_log.h). Cards that cover young cells alone are dirtied when
 * those are handed out, without their block, so that stores into new objects never leave the
 * barrier's fast path.
 */
#pragma once

#include <string.h>

#include "heap/space.h"

enum {
    CLEAN,
    DIRTY
};

static inline uint8_t *card_at(const void *address)
{
    return &tnr_space.cards[(uintptr_t)address >> TNR_CARD_SHIFT & tnr_space.card_mask];
}

/* Remembers a store into the heap. The caller is pseudo-atomic: a collection between the two bytes
 * would leave a dirty card in a clean block. */
static inline void remember_store(const void *slot)
{
    /* Threads may race to set the same bytes. The next stop orders them with the collector. */
    __atomic_store_n(card_at(slot), DIRTY, __ATOMIC_RELAXED);
    uint8_t *block = &tnr_space.dirty_blocks[block_number((uintptr_t)slot)];
    if (!__atomic_load_n(block, __ATOMIC_RELAXED))
        __atomic_store_n(block, DIRTY, __ATOMIC_RELAXED);
}

/* Sets the cards that lie wholly in a range. */
void tnr_cards_set(const char *low, const char *high, uint8_t state);

/* For when stores may have been missed. */
void tnr_cards_dirty_all(void);

/* The first dirty block from this one on, or block_count(). */
size_t tnr_next_dirty_block(size_t block);

/* The bytes under its dirty cards. */
size_t tnr_dirty_bytes(size_t block);

/* Receives words [from, to) of a cell. */
typedef void part_function(void *data, span *s, char *cell, size_t from, size_t to);

/* Calls a function on the parts of old cells that a block's dirty cards cover. A cell that is small
 * or has a callback comes whole, and the latter only for the first dirty block of its span. */
void tnr_each_dirty_part(size_t block, part_function *function, void *data);

/* The same for the marked old cells under some cards of one block, whether those are dirty or not.
 */
void tnr_each_marked_part(const char *low, size_t cards, part_function *function, void *data);

/* After a collection nothing is young, so all cards are cleaned but those of kinds that are always
 * dirty. The first is for a span that was in use; the second is for all other dirty blocks. */
void tnr_cards_reset_span(const span *s);
void tnr_cards_reset_dirty(void);
