/* Pseudo-atomic sections: short stretches of code that no collection splits.
 *
 * A stop or a deferred signal that arrives inside a section sets the interrupted flag, and is acted
 * on once, at the end of the outermost section. Every other thread may be waiting for that end, so
 * a section must not wait, call malloc or jump out. It may allocate: a collection that is due waits
 * for its end.
 *
 * The functions that take a context are signal-safe, and so are those that only read or write a
 * flag. A handler must not end a section: what was deferred belongs to the code that it
 * interrupted.
 */
#ifndef TENURE_PSEUDO_ATOMIC_H
#define TENURE_PSEUDO_ATOMIC_H

#include <signal.h>

#include <tenure/record.h>

TNR_BEGIN_DECLARATIONS

/* Acts on all that was deferred and clears the interrupted flag. Inside a section it does nothing.
 * Collects.
 */
TNR_API void tnr_atomic_deliver(tnr_thread *self);

TNR_INLINE bool tnr_is_interrupted(const tnr_thread *self)
{
    TNR_SIGNAL_FENCE();
    /* A plain load, which compilers fold into the comparison. It is only a hint: tnr_atomic_deliver
     * reads the flag again, in order. */
    return self->interrupted != 0;
}

/* The last step of every section. It must follow the store that ends the section, or a signal
 * between the two would be deferred with nothing left to deliver it. */
TNR_INLINE void tnr_atomic_check(tnr_thread *self)
{
    if (TNR_UNLIKELY(tnr_is_interrupted(self)))
        tnr_atomic_deliver(self);
}

/* Sections nest. */
TNR_INLINE void tnr_atomic_begin(tnr_thread *self)
{
    TNR_SIGNAL_FENCE();
    self->atomic_depth++;
    TNR_SIGNAL_FENCE();
}

TNR_INLINE void tnr_atomic_end(tnr_thread *self)
{
    TNR_SIGNAL_FENCE();
    self->atomic_depth--;
    tnr_atomic_check(self);
}

/* The cheaper section that inline allocation uses. It nests in the one above, but not in itself. */
TNR_INLINE void tnr_sequence_begin(tnr_thread *self)
{
    self->in_sequence = 1;
    TNR_SIGNAL_FENCE();
}

TNR_INLINE void tnr_sequence_end(tnr_thread *self)
{
    TNR_SIGNAL_FENCE();
    self->in_sequence = 0;
    tnr_atomic_check(self);
}

/* The atomic flag. Setting it opens a section unless one is open. Clearing it closes all of them
 * and delivers nothing: follow it with tnr_atomic_check. */
TNR_API bool tnr_is_atomic(const tnr_thread *self);
TNR_API void tnr_set_atomic(tnr_thread *self);
TNR_API void tnr_clear_atomic(tnr_thread *self);

/* The interrupted flag. Setting it asks for one call of the thread's deferred handler at the next
 * end of a section. Clearing it withdraws that request; the flag stays set while a stop or a
 * deferred signal waits, so that neither can be lost. */
TNR_API void tnr_set_interrupted(tnr_thread *self);
TNR_API void tnr_clear_interrupted(tnr_thread *self);
TNR_API void tnr_set_deferred_handler(tnr_thread *self, void (*handler)(tnr_thread *, void *),
                                      void *data);

/* The same flags for the code that a signal interrupted. `context` is the handler's third argument.
 * On a thread that is not attached they are clear and stay so. */
TNR_API bool tnr_context_is_atomic(const void *context);
TNR_API void tnr_context_set_atomic(void *context);
TNR_API void tnr_context_clear_atomic(void *context);
TNR_API bool tnr_context_is_interrupted(const void *context);
TNR_API void tnr_context_set_interrupted(void *context);
TNR_API void tnr_context_clear_interrupted(void *context);

#ifdef SA_SIGINFO /* which strict C hides unless _POSIX_C_SOURCE is defined */
/* For the first line of a handler. If the signal landed in a section, or in the system section,
 * returns true and the handler must return: the signal comes again, with the same siginfo, when the
 * section ends. A fault of the running instruction cannot wait, and gives false. */
TNR_API bool tnr_defer_signal(const siginfo_t *info, void *context);
#endif

TNR_END_DECLARATIONS

#endif
