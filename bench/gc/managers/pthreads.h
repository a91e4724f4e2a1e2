/* Runs the jobs on POSIX threads, for managers that have no threads of their own. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "untyped.h"

static inline void require(int error)
{
    if (error) {
        fprintf(stderr, "cannot run a thread: %s\n", strerror(error));
        exit(1);
    }
}

static inline void *run_job(void *job)
{
    (*(void (**)(mutator *))job)(NULL);
    return NULL;
}

static inline void manager_run(mutator *m, void (*job)(mutator *), size_t threads)
{
    pthread_t others[threads];
    for (size_t i = 1; i < threads; i++)
        require(pthread_create(&others[i], NULL, run_job, &job));
    job(m);
    for (size_t i = 1; i < threads; i++)
        require(pthread_join(others[i], NULL));
}
