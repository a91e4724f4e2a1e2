/* The code that the client has declared interruptible. */
#pragma once

#include <stdbool.h>

/* These two are signal-safe. */
bool tnr_is_interruptible(const void *instruction);
bool tnr_any_code_is_interruptible(void);

void tnr_interruptible_close(void);
