/* Handles are slots in aligned chunks. A free one holds the address of the next free one, which is
 * outside the heap, so the collector passes over it like any foreign pointer. */
#include <tenure/roots.h>

#include "platform/error.h"
#include "platform/futex.h"
#include "platform/memory.h"
#include "roots/roots.h"

enum {
    CHUNK_SIZE = 4096, /* no page is smaller, so a mapping is aligned to it */
    CHUNK_SLOTS = (CHUNK_SIZE - 32) / (WORD_SIZE + 1)
};

typedef struct chunk {
    struct chunk *next, *next_recent;
    tnr_slot_type type;
    atomic_bool recent;       /* a slot has been set since the last collection */
    bool in_use[CHUNK_SLOTS]; /* guarded by the lock */
    word slots[CHUNK_SLOTS];
} chunk;

_Static_assert(sizeof(chunk) <= CHUNK_SIZE, "a slot must find its chunk by masking");

futex_lock tnr_handles_lock;

static struct {
    chunk *all;
    word *free[SLOT_TYPES];
    _Atomic(chunk *) recent;
} handles;

static chunk *chunk_of(const word *slot)
{
    return (chunk *)((uintptr_t)slot & -(uintptr_t)CHUNK_SIZE);
}

static bool *use_flag(const word *slot)
{
    return &chunk_of(slot)->in_use[slot - chunk_of(slot)->slots];
}

static void push_free(word *slot, tnr_slot_type type)
{
    *slot = (uintptr_t)handles.free[type];
    handles.free[type] = slot;
    *use_flag(slot) = false;
}

static word *pop_free(tnr_slot_type type)
{
    if (!handles.free[type]) {
        chunk *c = tnr_memory_map(CHUNK_SIZE);
        if (!c)
            return NULL;
        c->type = type;
        c->next = handles.all;
        handles.all = c;
        for (size_t i = CHUNK_SLOTS; i-- > 0;)
            push_free(&c->slots[i], type);
    }
    word *slot = handles.free[type];
    handles.free[type] = (word *)*slot;
    *use_flag(slot) = true;
    return slot;
}

void tnr_handle_set_value(tnr_thread *self, tnr_handle *handle, tnr_value value)
{
    word *slot = (word *)handle;
    chunk *c = chunk_of(slot);
    tnr_atomic_begin(self);
    /* Pairs with the load in tnr_handle_get_value. */
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (!atomic_load(&c->recent) && !atomic_exchange(&c->recent, true))
        c->next_recent = atomic_exchange(&handles.recent, c);
    tnr_atomic_end(self);
}

void tnr_handle_set(tnr_thread *self, tnr_handle *handle, const void *pointer)
{
    tnr_handle_set_value(self, handle, (tnr_value)pointer);
}

static tnr_handle *make_handle(tnr_thread *self, tnr_value value, tnr_slot_type type)
{
    if (check_caller(self, "make a handle") != TNR_OK)
        return NULL;
    tnr_atomic_begin(self);
    take_lock(&tnr_handles_lock);
    tnr_handle *handle = (tnr_handle *)pop_free(type);
    drop_lock(&tnr_handles_lock);
    tnr_atomic_end(self);
    if (handle)
        tnr_handle_set_value(self, handle, value);
    else
        tnr_fail(TNR_NO_MEMORY, "no memory for a handle");
    return handle;
}

tnr_handle *tnr_handle_new(tnr_thread *self, const void *pointer)
{
    return make_handle(self, (tnr_value)pointer, TNR_POINTER);
}

tnr_handle *tnr_handle_new_value(tnr_thread *self, tnr_value value)
{
    return make_handle(self, value, TNR_VALUE);
}

tnr_status tnr_handle_free(tnr_thread *self, tnr_handle *handle)
{
    tnr_status status = check_caller(self, "free a handle");
    if (status != TNR_OK || !handle)
        return status;
    word *slot = (word *)handle;
    tnr_atomic_begin(self);
    take_lock(&tnr_handles_lock);
    bool was_in_use = *use_flag(slot);
    if (was_in_use)
        push_free(slot, chunk_of(slot)->type);
    drop_lock(&tnr_handles_lock);
    tnr_atomic_end(self);
    return was_in_use ? TNR_OK
                      : tnr_fail(TNR_INVALID, "the handle %p is free already", (void *)slot);
}

void tnr_visit_handles(tnr_visitor *visitor, bool recent)
{
    for (chunk *c = recent ? atomic_load(&handles.recent) : handles.all; c;
         c = recent ? c->next_recent : c->next)
        for (size_t i = 0; i < CHUNK_SLOTS; i++)
            visitor->visit(visitor, &c->slots[i], c->type);
}

void tnr_handles_distrust(void)
{
    atomic_store(&handles.recent, handles.all);
    for (chunk *c = handles.all; c; c = c->next) {
        atomic_store(&c->recent, true);
        c->next_recent = c->next;
    }
}

void tnr_age_handles(void)
{
    for (chunk *c = atomic_exchange(&handles.recent, NULL); c; c = c->next_recent)
        atomic_store(&c->recent, false);
}

void tnr_handles_close(void)
{
    for (chunk *c = handles.all, *next; c; c = next) {
        next = c->next;
        tnr_memory_unmap(c, CHUNK_SIZE);
    }
    handles = (__typeof__(handles)){0};
}
