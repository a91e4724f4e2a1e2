/* Recording a failure for the calling thread, and giving up when an invariant is broken. */
#pragma once

#include <tenure/status.h>

enum {
    MESSAGE_SIZE = 320
};

/* Sets what tnr_error and tnr_error_message return, and returns `status`. */
TNR_COLD __attribute__((format(printf, 2, 3))) tnr_status tnr_fail(tnr_status status,
                                                                   const char *format, ...);

typedef struct {
    tnr_status status;
    char message[MESSAGE_SIZE];
} error_state;

/* Where the running fiber keeps its own; null on a thread. */
extern _Thread_local error_state *tnr_fibers_error;

error_state *tnr_last_error(void);

/* Writes a line to stderr without taking stdio's lock, which a stopped thread may hold. */
__attribute__((format(printf, 1, 2))) void tnr_print_line(const char *format, ...);

#define FATAL(...) (tnr_print_line(__VA_ARGS__), tnr_abort())
_Noreturn void tnr_abort(void);
