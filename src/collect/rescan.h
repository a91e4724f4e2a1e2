/* Cards that were dirtied during a concurrent mark, and that it must scan again.
 *
 * They wait until the mark has no other work, and are given out oldest first. So a card that is
 * dirtied many times meanwhile is scanned once. All of it needs the lock of the mark's pile, or
 * the world stopped.
 */
#pragma once

#include "collect/tracer.h"

/* Notes the block's dirty cards. False if there is no memory. */
bool tnr_rescan_note(size_t block);

bool tnr_rescan_is_pending(void);

/* Puts some of the cards on the tracer's empty stack, if there are any. */
void tnr_rescan_take(tracer *t);

/* Forgets them all, and frees the memory. */
void tnr_rescan_clear(void);
