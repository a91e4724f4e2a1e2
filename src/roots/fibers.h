/* The table of fibers' records, and which of them a minor collection must read.
 *
 * A collection makes all that a stack refers to old, so it then *ages* the fiber. Whoever would run
 * an aged fiber, or write a reference into its stack or record, first makes it recent again. That
 * takes its chunk's lock, under which a concurrent mark can therefore read an aged one.
 */
#pragma once

#include "platform/futex.h"
#include "platform/sanitizer.h"
#include "thread/record.h"

enum {
    CHUNK_SLOTS = 64,
    MAX_FIBERS = 1 << 24
};

/* A fiber's number is that of its chunk and its slot there. */
typedef struct fiber_chunk {
    futex_lock lock;
    /* A bit for each slot. One that is present has a whole record, though perhaps no fiber. */
    _Atomic uint64_t present;
    uint64_t recent;
    bool is_listed;
    struct fiber_chunk *next_recent;
    thread *records[CHUNK_SLOTS];
} fiber_chunk;

/* Gives a chunk the next number, or returns false if there is none. One caller at a time. */
bool tnr_add_fiber_chunk(fiber_chunk *chunk);
size_t tnr_fiber_chunk_count(void);
fiber_chunk *tnr_fiber_chunk(size_t index);

/* Null unless the slot is present. */
thread *tnr_fiber_record(size_t number);

/* Whether this is a fiber that a fork did not bring along, and so must never run. */
static inline bool was_left_in_parent(const thread *t)
{
    return t->is_fiber && !tnr_fiber_record(t->slot);
}

/* These three are called in a section. */
void tnr_set_fiber_present(thread *t, bool present);
void tnr_make_recent(thread *t);

static inline void touch(thread *t)
{
    /* Only a stop sets it, and the store that clears it follows the lock. */
    if (atomic_load_explicit(&t->is_aged, memory_order_acquire))
        tnr_make_recent(t);
}

/* For a word that a thread hands to another. */
static inline void note_sharing(thread *self, const void *address)
{
    memory_range locals;
    if (is_on_stack(self->stack, address) ||
        (self->fake_stack && find_fake_frame(self->fake_stack, (void *)address, &locals)))
        self->shares_stack = true;
}

/* Calls a function on each present record until it returns false, and returns whether none did.
 * The world must be stopped for `only_recent`, and for the records to hold still. */
typedef bool fiber_function(void *data, thread *t);
bool tnr_each_fiber(bool only_recent, fiber_function *function, void *data);

/* At the end of a collection. Those that are running, or share their stacks, stay recent. */
void tnr_age_fibers(void);

/* In the child of a fork: leaves no slot present, and no lock held. */
void tnr_forget_fibers(void);

/* Forgets the chunks. */
void tnr_fibers_close(void);
