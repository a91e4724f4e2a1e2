/* The executable and the shared objects that are loaded. */
#pragma once

#include "platform/cpu.h"

/* The code of the one that contains an address, from its first instruction to its last. */
bool tnr_module_code(const void *address, memory_range *code);

/* Whether malloc's own instructions are in this range. */
bool tnr_code_has_malloc(memory_range code);
