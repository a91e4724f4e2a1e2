#include "stalls.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LEAST_STALL = 20000,
    WINDOW = 10000000,
    MAX_STALLS = 1 << 18
};

typedef struct {
    uint64_t start, end;
} stall;

static stall stalls[MAX_STALLS];
static size_t count;
static uint64_t began, last, worst, steps;

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void stalls_begin(void)
{
    began = last = now_ns();
}

void stalls_step(void)
{
    uint64_t now = now_ns();
    if (now - last > worst)
        worst = now - last;
    if (now - last >= LEAST_STALL && count < MAX_STALLS)
        stalls[count++] = (stall){last, now};
    last = now;
    steps++;
}

/* The worst window starts where some stall does. */
static double least_share(void)
{
    uint64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t stalled = 0, end = stalls[i].start + WINDOW;
        for (size_t j = i; j < count && stalls[j].start < end; j++)
            stalled += (stalls[j].end < end ? stalls[j].end : end) - stalls[j].start;
        most = stalled > most ? stalled : most;
    }
    return 1 - (double)most / WINDOW;
}

static int by_length(const void *a, const void *b)
{
    const stall *x = a, *y = b;
    return (x->end - x->start > y->end - y->start) - (x->end - x->start < y->end - y->start);
}

void stalls_report(void)
{
    printf("max_pause_ms %.3f\nleast_share %.2f\n", (double)worst / 1e6, least_share());
    qsort(stalls, count, sizeof *stalls, by_length);
    const stall *rare = &stalls[count * 999 / 1000];
    printf("stall_p999_ms %.3f\nstalls %zu\n", (double)(rare->end - rare->start) / 1e6, count);
    printf("step_ns %.1f\n", (double)(last - began) / (double)steps);
}
