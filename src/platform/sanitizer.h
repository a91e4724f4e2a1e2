/* Living with AddressSanitizer, whether it was compiled into the library or only into the client.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "platform/cpu.h"

/* For code that reads other functions' frames, or must keep its own on the real stack. */
#define UNSANITIZED __attribute__((no_sanitize_address))

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizer's names */
__attribute__((weak)) void *__asan_get_current_fake_stack(void);
__attribute__((weak)) void *__asan_addr_is_in_fake_stack(void *fake_stack, void *address,
                                                         void **low, void **high);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **fake_stack, const void *low,
                                                          size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *fake_stack, const void **low,
                                                           size_t *size);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Where the sanitizer keeps the calling thread's locals instead of on its stack, or null. */
static inline void *current_fake_stack(void)
{
    return __asan_get_current_fake_stack ? __asan_get_current_fake_stack() : NULL;
}

/* The live frame of that fake stack that `address` points into. */
static inline bool find_fake_frame(void *fake_stack, void *address, memory_range *locals)
{
    return __asan_addr_is_in_fake_stack(fake_stack, address, (void **)&locals->low,
                                        (void **)&locals->high) != NULL;
}

/* For memory where frames were that never returned, such as a new mapping in the place of a stack
 * that a fork left behind. Takes null too. */
static inline void *unpoisoned(void *start, size_t size)
{
    if (start && __asan_unpoison_memory_region)
        __asan_unpoison_memory_region(start, size);
    return start;
}

static inline bool is_sanitized(void)
{
    return __sanitizer_start_switch_fiber != NULL;
}
