/* Dynamic variables: each has a global value, which a thread may rebind for itself alone. Values
 * are roots, and their objects may move. A new thread starts with no bindings. */
#ifndef TENURE_BINDINGS_H
#define TENURE_BINDINGS_H

#include <tenure/pseudo_atomic.h>
#include <tenure/roots.h>

TNR_BEGIN_DECLARATIONS

/* Pass it by value, and keep it anywhere: it holds no reference. */
typedef struct {
    tnr_handle *global;
    size_t index;
} tnr_variable;

/* `type` is TNR_VALUE, or TNR_POINTER for pointers cast to tnr_value. There can be 1,048,573
 * variables at a time. */
TNR_API tnr_status tnr_variable_new(tnr_thread *self, tnr_slot_type type, tnr_value global_value,
                                    tnr_variable *variable);

/* No thread may have it bound. */
TNR_API tnr_status tnr_variable_free(tnr_thread *self, tnr_variable variable);

TNR_INLINE bool tnr_variable_is_bound(const tnr_thread *self, tnr_variable variable)
{
    return self->bound_values[variable.index] != NULL;
}

/* These two use the thread's innermost binding, or else the global value. For the global value
 * alone, use the handle. */
TNR_INLINE tnr_value tnr_variable_get(const tnr_thread *self, tnr_variable variable)
{
    const tnr_value *bound = self->bound_values[variable.index];
    /* Pairs with the store in tnr_handle_set_value. */
    return __atomic_load_n(bound ? bound : (const tnr_value *)(const void *)variable.global,
                           __ATOMIC_ACQUIRE);
}

TNR_INLINE void tnr_variable_set(tnr_thread *self, tnr_variable variable, tnr_value value)
{
    tnr_value *bound = self->bound_values[variable.index];
    if (bound)
        *(volatile tnr_value *)bound = value;
    else
        tnr_handle_set_value(self, variable.global, value);
}

/* Returns the top of the stack of bindings, with room above it and inside an open sequence, or else
 * null, outside it. */
TNR_API tnr_binding *tnr_bind_slowly(tnr_thread *self);

/* What tnr_unbind needs. The copies stay in registers, and spare it two dependent loads. */
typedef struct {
    tnr_binding *binding; /* null if there was no room */
    tnr_value **entry, *shadowed;
} tnr_bound;

/* Fails if there is no room. A thread has room for at least
 * 170,000, and more if its stack is larger than 4 MB. */
TNR_INLINE tnr_bound tnr_bind(tnr_thread *self, tnr_variable variable, tnr_value value)
{
    tnr_sequence_begin(self);
    tnr_bound bound = {self->binding_top, NULL, NULL};
    if (TNR_UNLIKELY(bound.binding == self->binding_limit) &&
        !(bound.binding = tnr_bind_slowly(self)))
        return bound;
    bound.entry = &self->bound_values[variable.index];
    bound.shadowed = *bound.entry;
    bound.binding->value = value;
    bound.binding->entry = bound.entry;
    TNR_SIGNAL_FENCE(); /* merged into one vector store, these would be slow to read back */
    bound.binding->shadowed = bound.shadowed;
    *bound.entry = &bound.binding->value;
    self->binding_top = bound.binding + 1;
    tnr_sequence_end(self);
    return bound;
}

TNR_API void tnr_unbind_slowly(tnr_thread *self, tnr_binding *binding);

/* Undoes a binding and all made after it. Any exit from a body undoes those made inside it. */
TNR_INLINE void tnr_unbind(tnr_thread *self, tnr_bound bound)
{
    if (TNR_UNLIKELY(
            (uintptr_t)self->binding_top - (uintptr_t)bound.binding != sizeof(tnr_binding) ||
            bound.binding->entry != bound.entry || bound.binding->shadowed != bound.shadowed)) {
        tnr_unbind_slowly(self, bound.binding);
        return;
    }
    /* Needs no section: the first step can be repeated, and the binding is a root till the last. */
    *bound.entry = bound.shadowed;
    TNR_SIGNAL_FENCE();
    self->binding_top = bound.binding;
}

TNR_END_DECLARATIONS

#endif
