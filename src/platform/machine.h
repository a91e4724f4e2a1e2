/* The clock, and how much of the machine this process may use. */
#pragma once

#include <time.h>

#include <tenure/timeout.h>

struct timespec tnr_time_until(uint64_t deadline);

/* A number on the first line of a small file, or UINT64_MAX if there is none. It takes no lock. */
uint64_t tnr_read_number(const char *path, size_t column);

/* Those in the affinity mask; and as many of them as the control group lets it keep busy. */
size_t tnr_processor_count(void);
size_t tnr_processor_share(void);

/* That of the machine, with its swap, or what the control group allows. */
uint64_t tnr_available_memory(void);

/* The most address space that one reservation should take. */
size_t tnr_address_space_share(void);

/* Of this process, or zero if the kernel does not say. It takes no lock. */
size_t tnr_resident_bytes(void);
