#include "startup.h"

#define GC_THREADS
#include <gc/gc.h>

void *start_and_allocate(void)
{
    GC_INIT();
    return GC_MALLOC_ATOMIC(16);
}
