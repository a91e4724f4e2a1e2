/* Non-local exits, cleanups and conditions.
 *
 * Unwinding out of a function undoes what the thread did since it was called: its bindings are
 * undone, the locks that it still holds are released, and its cleanups run, innermost first.
 * Whether interrupts are disabled, the foreign depth, the mask of host signals and the
 * floating-point modes are restored.
 *
 * Each function that calls a body stores what that returns in `result`, unless that is null.
 * `result` is outside the heap. Do not leave a body by longjmp or a C++ exception.
 */
#ifndef TENURE_UNWIND_H
#define TENURE_UNWIND_H

#include <tenure/record.h>
#include <tenure/status.h>
#include <tenure/value.h>

TNR_BEGIN_DECLARATIONS

/* Calls body(self, argument). Returns TNR_OK, or TNR_THROWN with the thrown value as the result.
 * Tags are compared as words. A tag or a value may be a reference. */
TNR_API tnr_status tnr_catch(tnr_thread *self, tnr_value tag, tnr_function *body, void *argument,
                             void **result);

/* Unwinds to the innermost catch of the tag. Returns only if there is none, having undone nothing.
 */
TNR_API tnr_status tnr_throw(tnr_thread *self, tnr_value tag, void *value);

/* Calls the body, and then, however that ends, cleanup(self, argument): once, with interrupts
 * disabled. A cleanup that throws replaces the exit that was under way. */
typedef void tnr_cleanup(tnr_thread *self, void *argument);
TNR_API tnr_status tnr_protect(tnr_thread *self, tnr_function *body, tnr_cleanup *cleanup,
                               void *argument, void **result);

enum {
    TNR_TIMEOUT = 1,
    TNR_STACK_OVERFLOW,
    TNR_NULL_ACCESS, /* of the first 64 KB */
    TNR_WILD_ACCESS,
    TNR_INTEGER_DIVISION, /* by zero, or one that overflows */
    TNR_FLOAT_EXCEPTION,
    TNR_ILLEGAL_INSTRUCTION,
    TNR_BREAKPOINT,
    TNR_OUT_OF_MEMORY, /* `data` is the size; resuming tries the allocation again */
    TNR_FIRST_CLIENT_CONDITION = 256
};

typedef struct tnr_registers tnr_registers;

typedef struct {
    int type;
    const char *message; /* static text, for the runtime's conditions */
    tnr_value data;      /* the client's own; for TNR_FLOAT_EXCEPTION, which one it is */

    /* For traps. */
    void *address;            /* that was accessed, or else of the instruction */
    tnr_registers *registers; /* valid while a handler runs; null for a stack overflow */
    bool in_foreign_code;     /* the instruction is outside all interruptible code */
} tnr_condition;

typedef enum {
    TNR_DECLINE, /* ask the next handler out */
    TNR_RESUME   /* go on from where the condition was raised */
} tnr_verdict;

/* Runs where the condition was raised, before anything is unwound, and may throw. While it runs,
 * only the handlers outside it are active. */
typedef tnr_verdict tnr_handler(tnr_thread *self, tnr_condition *condition, void *data);

TNR_API tnr_status tnr_with_handler(tnr_thread *self, tnr_handler *handler, void *data,
                                    tnr_function *body, void *argument, void **result);

/* Offers a condition to the handlers, innermost first. Returns TNR_OK if one resumed, and
 * TNR_UNHANDLED if all declined. Unwinds. */
TNR_API tnr_status tnr_raise(tnr_thread *self, tnr_condition *condition);

/* Calls the body. If any condition but TNR_TIMEOUT gets this far, copies it to `caught` unless that
 * is null, unwinds, and returns TNR_THROWN. */
TNR_API tnr_status tnr_try(tnr_thread *self, tnr_function *body, void *argument, void **result,
                           tnr_condition *caught);

TNR_END_DECLARATIONS

#endif
