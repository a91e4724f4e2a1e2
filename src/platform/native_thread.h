/* Kernel threads and their stacks. An int result is zero or an error number. */
#pragma once

#include <pthread.h>

#include "platform/cpu.h"

enum {
    STACK_RESERVE = 128 * 1024 /* at the end of a stack, for handling its overflow */
};

/* The size of a stack that leaves `usable` bytes to the thread's function; zero gives the default.
 */
size_t tnr_native_stack_size(size_t usable);

/* Takes a size from tnr_native_stack_size. The thread inherits the caller's signal mask. */
int tnr_native_spawn(pthread_t *thread, size_t stack_size, void *(*function)(void *),
                     void *argument);

/* A thread's stack, without its guard. */
int tnr_native_stack(pthread_t thread, memory_range *stack);

/* Whether that of the calling thread is mapped on demand, as that of a process's first thread is.
 */
bool tnr_native_stack_grows(memory_range stack);

/* Lets these threads run wherever the process's first thread may, but for one processor. */
void tnr_native_avoid_processor(const pthread_t *threads, size_t count, int processor);

/* Names the calling thread for debuggers, which show 15 bytes. */
void tnr_native_set_name(const char *name);

/* Copies as much of a name as fits, without splitting a UTF-8 character. Null is an empty name. */
void tnr_copy_name(char *copy, size_t size, const char *name);

/* Asks the kernel to wake the calling thread on time, even when every processor is busy. */
void tnr_native_be_prompt(void);

/* How many threads the process has, besides those whose names are lines of a text. */
size_t tnr_native_count_others(const char *names);
