/* The memory and processors that the process's control group allows. */
#pragma once

#include <stdint.h>

/* The lowest limit on the way from its group to the root, or UINT64_MAX. `membership` is the path
 * of the file that names its groups, and `mount` that of the folder that has them. */
uint64_t tnr_cgroup_memory_limit(const char *membership, const char *mount);

/* The same for processors, rounded up. */
uint64_t tnr_cgroup_processor_limit(const char *membership, const char *mount);
