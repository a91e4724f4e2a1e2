/* Runs a program, then adds its wall time, CPU time and peak memory to what it printed.
 *
 * Linux counts in a process's peak memory what it held before exec, which is a copy of its parent.
 * This parent is smaller than any program that it measures, and the Python driver is not. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec reading;
    clock_gettime(CLOCK_MONOTONIC, &reading);
    return (double)reading.tv_sec + (double)reading.tv_nsec / 1e9;
}

static double seconds(struct timeval span)
{
    return (double)span.tv_sec + (double)span.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s PROGRAM [ARGUMENT...]\n", argv[0]);
        return 2;
    }
    double start = now();
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[1], &argv[1]);
        perror(argv[1]);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0) {
        perror(argv[1]);
        return 1;
    }
    double wall = now() - start;
    if (WIFSIGNALED(status)) {
        fprintf(stderr, "%s: %s\n", argv[1], strsignal(WTERMSIG(status)));
        return 128 + WTERMSIG(status);
    }
    printf("\nwall_s %.6f\n", wall);
    printf("cpu_s %.6f\n", seconds(usage.ru_utime) + seconds(usage.ru_stime));
    printf("rss_mb %.3f\n", (double)usage.ru_maxrss / 1024);
    return WEXITSTATUS(status);
}
