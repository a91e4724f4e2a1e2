/* Arrays that grow, and searching those that are sorted by their first member, an address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define LIST(type)    \
    struct {          \
        type *items;  \
        size_t count; \
    }

#define FOR_EACH_ITEM(item, list)                        \
    for (__typeof__(*(list).items) *item = (list).items; \
         item && item < (list).items + (list).count; item++)

/* The capacity is the next power of two. */
static inline bool make_room(void *items, size_t count, size_t size)
{
    if (count & (count - 1))
        return true;
    void *larger = reallocarray(*(void **)items, count ? 2 * count : 1, size);
    if (larger)
        *(void **)items = larger;
    return larger != NULL;
}

/* False if there is no memory. */
#define APPEND(list, ...)                                            \
    (make_room(&(list).items, (list).count, sizeof *(list).items) && \
     ((list).items[(list).count++] = (__VA_ARGS__), true))

/* How many items have a lower address. */
static inline size_t count_below(const void *items, size_t count, size_t size, uintptr_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uintptr_t *)((const char *)items + middle * size) < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#define COUNT_BELOW(list, address) \
    count_below((list).items, (list).count, sizeof *(list).items, address)

static inline void *item_up_to(const void *items, size_t count, size_t size, uintptr_t address)
{
    size_t found = count_below(items, count, size, address + 1);
    return found ? (char *)items + (found - 1) * size : NULL;
}

static inline void *item_at(const void *items, size_t count, size_t size, uintptr_t address)
{
    uintptr_t *item = item_up_to(items, count, size, address);
    return item && *item == address ? item : NULL;
}

/* The last item at or below an address, and the one at it; or null. */
#define ITEM_UP_TO(list, address)                                                           \
    ((__typeof__((list).items))item_up_to((list).items, (list).count, sizeof *(list).items, \
                                          address))
#define ITEM_AT(list, address) \
    ((__typeof__((list).items))item_at((list).items, (list).count, sizeof *(list).items, address))

static inline int by_address(const void *a, const void *b)
{
    return (*(const uintptr_t *)a > *(const uintptr_t *)b) -
           (*(const uintptr_t *)a < *(const uintptr_t *)b);
}

#define SORT(list) \
    ((list).count ? qsort((list).items, (list).count, sizeof *(list).items, by_address) : (void)0)
