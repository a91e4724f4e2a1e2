/* The write barrier's slow path, and its bulk form. */
#include <tenure/alloc.h>

#include "heap/allocator.h"
#include "heap/cards.h"
#include "thread/record.h"

enum {
    COPY_STEP = 16 * 1024 /* a stop waits for one step at most */
};

static bool in_heap(const void *address)
{
    return block_number((uintptr_t)address) < block_count();
}

void tnr_dirty_card(tnr_thread *self, const void *slot)
{
    if (!in_heap(slot))
        return;
    /* Inside a section this may be a signal handler, and the log half written. */
    bool may_log = !is_atomic(thread_of(self));
    tnr_atomic_begin(self);
    allocator *a = may_log ? thread_of(self)->carrier->allocator : NULL;
    if (!a || !log_store(&a->stores, slot))
        remember_store(slot);
    tnr_atomic_end(self);
}

/* A collection must not see a word half copied, or references whose cards are still clean. */
static void copy_step(tnr_thread *self, char *to, const char *from, size_t size)
{
    tnr_atomic_begin(self);
    memmove(to, from, size);
    for (uintptr_t at = (uintptr_t)to & -(uintptr_t)CARD_SIZE;
         in_heap(to) && at < (uintptr_t)to + size; at += CARD_SIZE)
        if (!__atomic_load_n(card_at((char *)at), __ATOMIC_RELAXED)) /* as in tnr_remember */
            remember_store((char *)at);
    tnr_atomic_end(self);
}

void tnr_copy(tnr_thread *self, void *to, const void *from, size_t size)
{
    bool downwards = (uintptr_t)to - (uintptr_t)from < size;
    for (size_t left = size; left;) {
        /* Steps end at whole words of the destination. */
        size_t done = size - left;
        uintptr_t edge = downwards ? (uintptr_t)to + left - 1 : ~((uintptr_t)to + done);
        size_t step = min_size(left, edge % COPY_STEP + 1);
        size_t offset = downwards ? left - step : done;
        copy_step(self, (char *)to + offset, (const char *)from + offset, step);
        left -= step;
    }
    tnr_keep_alive(to);
    tnr_keep_alive(from);
}
