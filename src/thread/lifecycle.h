/* How threads come and go. */
#pragma once

#include "thread/record.h"

/* Lets threads attach, and attaches the caller. Each record's public part starts as a copy of
 * `first_state`. */
tnr_status tnr_threads_open(const tnr_thread *first_state, tnr_thread **self);

/* Detaches the caller, if it is attached, and frees all records. Fails if another is in use. */
tnr_status tnr_threads_close(thread *self);
