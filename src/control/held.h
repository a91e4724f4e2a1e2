/* The list of locks that a thread holds. It changes only in a pseudo-atomic section. Its entries
 * are ambiguous roots, which keeps a lock in the heap where it is. */
#pragma once

#include "control/task.h"
#include "heap/slots.h"

/* Releases an entry that has been taken off the list, because the locks from `stamp` on are being
 * released. It is called in a section, and may end that and begin another. The floor above sets it.
 */
extern void (*tnr_release_held)(task *self, tnr_held_lock held, uint64_t stamp);

void tnr_held_begin(task *t);
void tnr_held_end(task *t);

/* Makes room for another entry. False if there is no memory. */
bool tnr_held_make_room(task *self);

/* Releases the locks that were taken since the frame with this stamp was made. */
void tnr_release_locks(task *self, uint64_t stamp);

/* Forgets the locks in the thread's own stack, once the functions that had them have returned. */
void tnr_forget_stack_locks(task *self);

void tnr_visit_held(tnr_visitor *visitor, const task *t);
