/* Interrupts: running a function in another thread. Timeouts and host signals are interrupts too.
 *
 * One is delivered when its thread has interrupts enabled, is outside any pseudo-atomic section,
 * has a foreign depth of zero, and is either
 *   - at any instruction of code that was declared interruptible,
 *   - in one of the runtime's waits, or
 *   - in tnr_check_interrupts, tnr_enable_interrupts or tnr_foreign_end.
 * It runs on the thread's own stack with interrupts disabled. It may allocate, wait and unwind.
 * errno, tnr_error and all registers are kept.
 */
#ifndef TENURE_INTERRUPTS_H
#define TENURE_INTERRUPTS_H

#include <tenure/thread.h>

TNR_BEGIN_DECLARATIONS

/* Declares the executable or shared object that contains `address`, such as one of its functions,
 * to be interruptible. The runtime's own code is excepted. Fails if malloc is linked into it. */
TNR_API tnr_status tnr_declare_module(tnr_thread *self, const void *address);

/* The same for a range of code. There can be 1024 ranges. */
TNR_API tnr_status tnr_declare_code(tnr_thread *self, const void *start, size_t size);

/* Withdraws the declarations that contain this address. Do so before unloading the code. */
TNR_API tnr_status tnr_withdraw_code(tnr_thread *self, const void *address);

typedef void tnr_interrupt_function(tnr_thread *self, void *argument);

/* Has a thread call function(its record, argument). Each thread runs its interrupts in the order in
 * which they were sent, and each once, at the latest as it ends. Returns TNR_NO_THREAD if it has
 * ended already. The argument may be a reference. */
TNR_API tnr_status tnr_interrupt(tnr_thread *self, tnr_thread_id target,
                                 tnr_interrupt_function *function, void *argument);

/* An interrupt that unwinds the whole thread. Joining it gives TNR_TERMINATED. */
TNR_API tnr_status tnr_terminate(tnr_thread *self, tnr_thread_id target);

TNR_API void tnr_deliver_interrupts(tnr_thread *self);

/* Runs the interrupts that are waiting, if that is allowed. Unwinds. */
TNR_INLINE void tnr_check_interrupts(tnr_thread *self)
{
    TNR_SIGNAL_FENCE();
    /* Only a hint: delivery reads it again, in order. */
    if (TNR_UNLIKELY(__atomic_load_n(&self->pending_interrupts, __ATOMIC_RELAXED)))
        tnr_deliver_interrupts(self);
}

enum {
    TNR_OPEN_IN_WAITS = 1 << 30 /* a level of interrupts_disabled that stands for the first */
};

/* These nest. Enabling and then disabling is the inverse: it undoes one level for a while, so it
 * lets interrupts in only if no caller has disabled them too. Enabling unwinds. */
TNR_INLINE void tnr_disable_interrupts(tnr_thread *self)
{
    self->interrupts_disabled++;
    TNR_SIGNAL_FENCE();
}

TNR_INLINE void tnr_enable_interrupts(tnr_thread *self)
{
    TNR_SIGNAL_FENCE();
    uint32_t level = self->interrupts_disabled;
    self->interrupts_disabled = level > 1 && level != TNR_OPEN_IN_WAITS ? level - 1 : 0;
    tnr_check_interrupts(self);
}

/* Disables them, but for the runtime's waits while those are waiting. A wait that returns has then
 * taken what it waited for, and nothing can unwind before the caller has put that somewhere safe.
 * End it with tnr_enable_interrupts. */
TNR_INLINE void tnr_disable_interrupts_except_in_waits(tnr_thread *self)
{
    self->interrupts_disabled =
        self->interrupts_disabled ? self->interrupts_disabled + 1 : (uint32_t)TNR_OPEN_IN_WAITS;
    TNR_SIGNAL_FENCE();
}

/* Put these around code that is foreign though its address may not show it: a call that calls back,
 * such as qsort, or a stretch that holds a foreign lock. They nest. Around a long call they also
 * make delivery prompt. The end unwinds. */
TNR_INLINE void tnr_foreign_begin(tnr_thread *self)
{
    self->foreign_depth++;
    TNR_SIGNAL_FENCE();
}

TNR_INLINE void tnr_foreign_end(tnr_thread *self)
{
    TNR_SIGNAL_FENCE();
    if (self->foreign_depth)
        self->foreign_depth--;
    tnr_check_interrupts(self);
}

TNR_END_DECLARATIONS

#endif
