/* Keeping the runtime usable in the child of a fork. */
#pragma once

#include <tenure/status.h>

/* Registers the handlers, once in the life of the process. */
tnr_status tnr_watch_forks(void);
