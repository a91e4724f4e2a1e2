/* The write barrier. Every store of a reference into a heap object goes through it, even into one
 * just allocated. Loads need nothing, nor do stores of null, immediates or raw data. It may also be
 * used on a slot outside the heap.
 *
 * The store and the check of its card are not one atomic step. They need not be: the slot and the
 * value stay in registers until the end, so a collection between the two pins the value and makes
 * it old, which leaves nothing to remember.
 */
#ifndef TENURE_BARRIER_H
#define TENURE_BARRIER_H

#include <tenure/record.h>
#include <tenure/value.h>

TNR_BEGIN_DECLARATIONS

enum {
    TNR_CARD_SHIFT = 8
};

TNR_API void tnr_dirty_card(tnr_thread *self, const void *slot);

/* The barrier alone, for just after a store or an atomic exchange that the client made itself. */
TNR_INLINE void tnr_remember(tnr_thread *self, const void *slot, tnr_value stored)
{
    TNR_SIGNAL_FENCE();
    const uint8_t *card = &self->cards[((uintptr_t)slot >> TNR_CARD_SHIFT) & self->card_mask];
    /* Only the collector reads what a card stands for, and the stop orders that. */
    if (TNR_UNLIKELY(!__atomic_load_n(card, __ATOMIC_RELAXED)))
        tnr_dirty_card(self, slot);
    __asm__ volatile("" : : "r"(slot), "r"(stored));
}

TNR_INLINE void tnr_store_value(tnr_thread *self, tnr_value *slot, tnr_value value)
{
    typedef tnr_value __attribute__((may_alias)) any_word;
    /* Pairs with the reader's load of the slot: it then sees the object as initialised. */
    __atomic_store_n((any_word *)slot, value, __ATOMIC_RELEASE);
    tnr_remember(self, slot, value);
}

TNR_INLINE void tnr_store(tnr_thread *self, void *pointer_slot, const void *pointer)
{
    tnr_store_value(self, (tnr_value *)pointer_slot, (tnr_value)pointer);
}

/* place = value, type-checked, for a pointer or a tagged value of any type of one word. */
#define TNR_STORE(self, place, value) TNR_STORE_(TNR_UNIQUE_(tnr_stored_), self, place, value)
#define TNR_STORE_(id, self, place, value)                                                      \
    do {                                                                                        \
        __typeof__(place) id = (value);                                                         \
        tnr_value TNR_JOIN_(id, word)[sizeof(__typeof__(place)) == sizeof(tnr_value) ? 1 : -1]; \
        __builtin_memcpy(TNR_JOIN_(id, word), &id, sizeof(tnr_value));                          \
        tnr_store_value(self, (tnr_value *)(void *)&(place), TNR_JOIN_(id, word)[0]);           \
    } while (0)

/* memmove for memory that holds references, with the barrier. */
TNR_API void tnr_copy(tnr_thread *self, void *to, const void *from, size_t size);

TNR_END_DECLARATIONS

#endif
