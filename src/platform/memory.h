/* Memory from the kernel. None of this takes a lock that a stopped thread could hold, so unlike
 * malloc it may be used in a pseudo-atomic section and with the world stopped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

size_t tnr_page_size(void);

/* Zeroed memory that costs nothing until it is touched, or null. */
void *tnr_memory_map(size_t size);

/* The same, for a range of which few pages will be touched. The sanitizer is not told. */
void *tnr_memory_map_sparse(size_t size);

/* Makes part of one new again, with no pages, guards or page tables. */
bool tnr_memory_renew_sparse(void *start, size_t size);

/* Like realloc, with the new part zeroed. */
void *tnr_memory_grow(void *start, size_t size, size_t new_size);

/* Address space that must be committed before use, or null. */
void *tnr_memory_reserve(size_t size, size_t alignment);
bool tnr_memory_commit(void *start, size_t size);
bool tnr_memory_allow_execution(void *start, size_t size);

/* Takes null too. */
void tnr_memory_unmap(void *start, size_t size);

/* Zeroes a range, and gives its whole pages back to the kernel without splitting the mapping. */
void tnr_memory_release(void *start, size_t size);

/* Gives back the whole pages of a range that holds only zeros. */
void tnr_memory_discard(void *start, size_t size);

/* Faults a range in at once, which takes half the time of touching each page. It is only a hint. */
void tnr_memory_populate(void *start, size_t size);

/* Makes whole pages fault. The first way needs Linux 6.13. The second works everywhere, but may
 * split the mapping, which counts against vm.max_map_count. */
bool tnr_memory_mark_guard(void *start, size_t size);
bool tnr_memory_guard(void *start, size_t size);
void tnr_memory_unguard(void *start, size_t size);

/* Has a stack that grows on demand grow down to an address. False if it cannot. */
bool tnr_memory_grow_stack(void *address);

bool tnr_memory_is_mapped(const char *low, const char *high);
