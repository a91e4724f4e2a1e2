/* Keeping other threads out: of libraries that are not reentrant, or of everything. */
#pragma once

#include <tenure/sync.h>

/* In the child of a fork, frees the library section unless the caller is in it. */
void tnr_library_forget_others(const tnr_thread *self);
