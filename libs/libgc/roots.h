/* Static data, and the ranges that the client adds, excludes or pushes. All of it needs the lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns function(argument), called while no library can be loaded or unloaded. The libraries'
 * data is known meanwhile. */
void *layer_with_libraries(void *(*function)(void *), void *argument);

/* Inside that, with the world stopped. Returns the bytes that it read. */
size_t layer_trace_ranges(void);

/* Which words of the heap and of static data count as pointers. */
bool layer_is_valid_displacement(size_t offset);
