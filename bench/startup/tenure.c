#include "startup.h"

#include <stdio.h>

#include <tenure/tenure.h>

void *start_and_allocate(void)
{
    tnr_thread *self;
    if (tnr_start(NULL, &self) != TNR_OK) {
        fprintf(stderr, "%s\n", tnr_error_message());
        return NULL;
    }
    return tnr_alloc_sized(self, TNR_BYTES, 16);
}
