/* The few names of Tenure that threads.c uses, on libgc with its default settings. */
#pragma once

#define GC_THREADS
#include <gc/gc.h>

#define COLLECTOR "libgc"

typedef int tnr_kind, tnr_status;

typedef struct tnr_thread {
    pthread_t native;
    void *(*function)(struct tnr_thread *, void *);
    void *argument;
} tnr_thread;

#define TNR_OK 0
#define TNR_KIND(...) 0
#define TNR_NEW(self, kind, type, ...) \
    ({                                 \
        type contents = {__VA_ARGS__}; \
        type *object = GC_NEW(type);   \
        (void)(self);                  \
        *object = contents;            \
        object;                        \
    })
#define tnr_start(options, self) (({ GC_INIT(); }), *(self) = NULL, TNR_OK)
#define tnr_add_roots(...) TNR_OK
#define tnr_error_message() "cannot start a thread"
#define tnr_thread_join(self, thread, deadline, result) pthread_join((thread)->native, result)

static inline void *run_thread(void *record)
{
    tnr_thread *thread = record;
    return thread->function(thread, thread->argument);
}

static inline tnr_status tnr_thread_spawn(tnr_thread *self, void *options,
                                          void *(*function)(tnr_thread *, void *), void *argument,
                                          tnr_thread **thread)
{
    (void)self, (void)options;
    *thread = GC_NEW(tnr_thread);
    **thread = (tnr_thread){.function = function, .argument = argument};
    return pthread_create(&(*thread)->native, NULL, run_thread, *thread);
}
