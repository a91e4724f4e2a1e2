/* Keeping other threads out: of a critical section, or of everything. */
#pragma once

#include <tenure/sync.h>

/* In the child of a fork, frees the sections that the caller is not in. */
void tnr_sections_forget_others(const tnr_thread *self);
