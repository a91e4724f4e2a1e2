/* What the programs of this area share. Each takes the name of one job and prints `ns N`, the time
 * of one operation. */
#pragma once

#include <stddef.h>

enum {
    CONTENDERS = 2,
    MANY_CONTENDERS = 8,
    PARKED_THREADS = 512,
    CROWD = 10000,
    SMALL_STACK = 64 * 1024
};

typedef struct {
    const char *name;
    long operations;
    long threads;
    void (*prepare)(long threads); /* not timed; may be null */
    void (*run)(long operations);
} job;

/* Each program defines these. The list ends with a null name. */
void start_system(void);
extern const job jobs[];

/* Of the job that is running. */
extern long thread_count;

/* Ends the program unless the condition holds. */
void require(int condition);
