/* Prints the time from before a manager starts until it has given out one object, and the peak
 * memory of the whole process. */
#include "startup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* getrusage would also count what the process held before exec. Returns 0 on failure. */
static long peak_resident_kb(void)
{
    static const char label[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 0;
    long peak = 0;
    char line[256];
    while (!peak && fgets(line, sizeof line, status))
        if (strncmp(line, label, strlen(label)) == 0)
            peak = strtol(line + strlen(label), NULL, 10);
    fclose(status);
    return peak;
}

int main(void)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    void *object = start_and_allocate();
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (!object) {
        fputs("the manager did not start\n", stderr);
        return 1;
    }
    long peak_kb = peak_resident_kb();
    if (!peak_kb) {
        fputs("cannot read VmHWM from /proc/self/status\n", stderr);
        return 1;
    }
    printf("start_up_us %.1f\n",
           (double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) / 1e3);
    printf("rss_mb %.3f\n", (double)peak_kb / 1024);
    return 0;
}
