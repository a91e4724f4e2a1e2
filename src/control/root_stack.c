/* The root stack is the stack of bindings, so unwinding pops it. Two variables that no client has
 * give its entries their types. */
#include <tenure/bindings.h>
#include <tenure/exact.h>

#include "control/bindings.h"

size_t tnr_root_count(void)
{
    const task *self = task_of(current_thread());
    return self ? binding_count(self) : 0;
}

tnr_pushed_root tnr_push_root(tnr_value value, tnr_slot_type type)
{
    tnr_thread *self = tnr_self();
    bool has_room = self && (!self->binding_top || self->binding_top != self->binding_limit);
    const tnr_variable variable = {.index = type == TNR_VALUE ? ROOT_VALUES : ROOT_POINTERS};
    tnr_binding *binding = has_room ? tnr_bind(self, variable, value).binding : NULL;
    return binding ? (tnr_pushed_root){&binding->value, 0} : (tnr_pushed_root){NULL, value};
}

void tnr_pop_roots(size_t count_left)
{
    task *self = task_of(current_thread());
    if (self)
        tnr_unbind_to(self, count_left);
}
