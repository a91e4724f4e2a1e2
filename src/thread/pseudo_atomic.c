/* The end of an interrupted section, and the flags as the client sees them. */
#include <errno.h>

#include "thread/world.h"

void tnr_atomic_deliver(tnr_thread *self)
{
    thread *t = thread_of(self);
    if (is_atomic(t))
        return;
    IN_RUNTIME;
    int saved_errno = errno;

    uint8_t reasons = __atomic_exchange_n(&self->interrupted, 0, __ATOMIC_SEQ_CST);
    tnr_honour_stop(t);
    uint64_t signals = t->system_depth ? 0 : atomic_exchange(&t->carrier->deferred_signals, 0);
    if (signals)
        tnr_signals_unblock(signals);
    if (reasons & COLLECTION_OWED)
        tnr_thread_hooks.collect(t);
    if (reasons & INTERRUPTED_BY_CLIENT && t->deferred_handler)
        t->deferred_handler(self, t->deferred_data);
    errno = saved_errno;
}

bool tnr_is_atomic(const tnr_thread *self)
{
    return is_atomic((const thread *)self);
}

void tnr_set_atomic(tnr_thread *self)
{
    if (!self->atomic_depth)
        tnr_atomic_begin(self);
}

void tnr_clear_atomic(tnr_thread *self)
{
    TNR_SIGNAL_FENCE();
    self->atomic_depth = 0;
    self->in_sequence = 0;
    TNR_SIGNAL_FENCE();
}

void tnr_set_interrupted(tnr_thread *self)
{
    set_interrupted(thread_of(self), INTERRUPTED_BY_CLIENT);
}

void tnr_clear_interrupted(tnr_thread *self)
{
    __atomic_fetch_and(&self->interrupted, (uint8_t)~INTERRUPTED_BY_CLIENT, __ATOMIC_SEQ_CST);
}

void tnr_set_deferred_handler(tnr_thread *self, void (*handler)(tnr_thread *, void *), void *data)
{
    tnr_atomic_begin(self);
    thread_of(self)->deferred_handler = handler;
    thread_of(self)->deferred_data = data;
    tnr_atomic_end(self);
}

/* The flags are in the record, so every context of a thread has the same ones. */
static tnr_thread *flags_of(const void *context)
{
    (void)context;
    return tnr_self();
}

static void change_flags(void *context, void (*change)(tnr_thread *))
{
    if (flags_of(context))
        change(flags_of(context));
}

bool tnr_context_is_atomic(const void *context)
{
    return flags_of(context) && tnr_is_atomic(flags_of(context));
}

void tnr_context_set_atomic(void *context)
{
    change_flags(context, tnr_set_atomic);
}

void tnr_context_clear_atomic(void *context)
{
    change_flags(context, tnr_clear_atomic);
}

bool tnr_context_is_interrupted(const void *context)
{
    return flags_of(context) && tnr_is_interrupted(flags_of(context));
}

void tnr_context_set_interrupted(void *context)
{
    change_flags(context, tnr_set_interrupted);
}

void tnr_context_clear_interrupted(void *context)
{
    change_flags(context, tnr_clear_interrupted);
}

/* The kernel keeps the signal for us: it is queued again, and blocked until the section ends. */
bool tnr_defer_signal(const siginfo_t *info, void *context)
{
    thread *self = current_thread();
    if (!self || !(is_atomic(self) || self->system_depth) || tnr_signal_is_fault(info))
        return false;
    int saved_errno = errno;
    bool held = tnr_signal_hold(info, context);
    if (held) {
        atomic_fetch_or(&self->carrier->deferred_signals, signal_bit(info->si_signo));
        set_interrupted(self, INTERRUPTED_BY_RUNTIME);
    }
    errno = saved_errno;
    return held;
}
