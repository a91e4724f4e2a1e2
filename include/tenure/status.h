/* How failure is reported: a status, a null pointer or a zero kind, and a message. */
#ifndef TENURE_STATUS_H
#define TENURE_STATUS_H

#include <tenure/base.h>

TNR_BEGIN_DECLARATIONS

typedef enum {
    TNR_OK,
    TNR_INVALID,      /* a bad argument or option */
    TNR_WRONG_STATE,  /* a call that is not allowed now */
    TNR_NOT_ATTACHED, /* `self` is not the calling thread's record */
    TNR_NO_MEMORY,    /* the heap is full, or the system refused memory or a thread */
    TNR_STALLED,      /* a thread did not stop for a collection */
    TNR_CORRUPT,      /* the verifier found a fault in the heap */
    TNR_TIMED_OUT,
    TNR_DEADLOCK,   /* the thread would wait for itself */
    TNR_NO_THREAD,  /* no thread has that id now */
    TNR_TERMINATED, /* the joined thread was ended by tnr_terminate */
    TNR_UNHANDLED,  /* every handler declined */
    TNR_IO_ERROR,   /* a system call failed, and errno says why */
    TNR_CLOSED,     /* the channel is closed */
    TNR_THROWN      /* the body was unwound; this is no failure, and sets no message */
} tnr_status;

/* The calling thread's latest failure, and a sentence that names its cause. A call that succeeds
 * leaves them as they were. Signal-safe. */
TNR_API tnr_status tnr_error(void);
TNR_API const char *tnr_error_message(void);

TNR_END_DECLARATIONS

#endif
