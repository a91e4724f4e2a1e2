/* The clock, and how much of the machine this process may use. */
#pragma once

#include <tenure/timeout.h>

size_t tnr_processor_count(void);

/* That of the machine, with its swap, or what the control group allows. */
uint64_t tnr_available_memory(void);

/* The most address space that one reservation should take. */
size_t tnr_address_space_share(void);

/* Of this process, or zero if the kernel does not say. It takes no lock. */
size_t tnr_resident_bytes(void);
