/* Runs a workload's job on each of THREADS threads and prints the sum of their checksums. */
#include "workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 256
};

static uint64_t checksum;

static void job(mutator *m)
{
    __atomic_fetch_add(&checksum, workload_run(m), __ATOMIC_SEQ_CST);
}

int main(int argc, char **argv)
{
    long threads = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: %s THREADS (1 to %d)\n", argv[0], MAX_THREADS);
        return 2;
    }
    mutator *m = manager_start();
    workload_prepare();
    manager_run(m, job, (size_t)threads);
    printf("checksum %" PRIu64 "\n", checksum);
    manager_report();
    return 0;
}
