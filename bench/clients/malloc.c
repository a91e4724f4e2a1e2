/* The time of GC_malloc for a small object that dies at once. It links the system's libgc. */
#include <stdio.h>
#include <time.h>

#include <gc/gc.h>

enum {
    COUNT = 100000000
};

static double now(void)
{
    struct timespec reading;
    clock_gettime(CLOCK_MONOTONIC, &reading);
    return (double)reading.tv_sec * 1e9 + (double)reading.tv_nsec;
}

int main(void)
{
    GC_INIT();
    double start = now();
    for (long i = 0; i < COUNT; i++) {
        long *object = GC_malloc(24);
        object[1] = i;
        GC_reachable_here(object);
    }
    printf("ns %.2f\n", (now() - start) / COUNT);
    return 0;
}
