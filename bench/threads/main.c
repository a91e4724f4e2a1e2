#include "harness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

long thread_count;

void require(int condition)
{
    if (!condition) {
        fputs("an operation failed\n", stderr);
        exit(1);
    }
}

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    const job *chosen = jobs;
    while (chosen->name && (argc != 2 || strcmp(chosen->name, argv[1]) != 0))
        chosen++;
    if (!chosen->name) {
        fprintf(stderr, "usage: %s JOB\n", argv[0]);
        return 2;
    }
    thread_count = chosen->threads;
    start_system();
    /* libc leaves out its atomic instructions until a process has a second thread. */
    pthread_t second;
    require(pthread_create(&second, NULL, idle, NULL) == 0);
    if (chosen->prepare)
        chosen->prepare(thread_count);
    double start = nanoseconds();
    chosen->run(chosen->operations);
    printf("ns %.3f\n", (nanoseconds() - start) / (double)chosen->operations);
    return 0;
}
