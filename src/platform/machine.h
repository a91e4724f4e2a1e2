/* The clock, and how much of the machine this process may use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* Nanoseconds on the monotonic clock. */
uint64_t tnr_now(void);

size_t tnr_processor_count(void);
uint64_t tnr_physical_memory(void);

/* The most address space that one reservation should take. */
size_t tnr_address_space_share(void);
