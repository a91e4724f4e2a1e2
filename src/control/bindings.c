#include "control/bindings.h"

#include <tenure/bindings.h>

#include "platform/error.h"
#include "platform/memory.h"

#define MAX_VARIABLES ((size_t)1 << 20)
#define TABLE_SIZE (MAX_VARIABLES * sizeof(tnr_value *))
#define MIN_STACK (4 * MB)
#define MAX_STACK (1024 * MB)

/* Guarded by the control lock, but for the types of variables that are in use. */
static struct variables {
    tnr_value *empty_table[MAX_VARIABLES];
    uint32_t next_free[MAX_VARIABLES];
    uint8_t types[MAX_VARIABLES];
    uint32_t first_free, last_used; /* zero is no variable */
} * variables;

tnr_status tnr_bindings_open(void)
{
    variables = tnr_memory_map(sizeof *variables);
    if (!variables)
        return tnr_fail(TNR_NO_MEMORY, "no memory for the table of variables");
    variables->types[ROOT_POINTERS] = TNR_POINTER;
    variables->types[ROOT_VALUES] = TNR_VALUE;
    variables->last_used = ROOT_VALUES;
    return TNR_OK;
}

void tnr_bindings_close(void)
{
    tnr_memory_unmap(variables, sizeof *variables);
    variables = NULL;
}

void tnr_bindings_begin(task *t)
{
    tnr_thread *state = public_of(t);
    state->bound_values = variables->empty_table;
    t->binding_base = state->binding_top = state->binding_limit = NULL;
}

void tnr_bindings_end(task *t)
{
    tnr_thread *state = public_of(t);
    if (t->binding_base)
        tnr_memory_unmap(state->bound_values,
                         (size_t)((char *)state->binding_limit - (char *)state->bound_values));
    tnr_bindings_begin(t);
}

static bool make_stack(task *self)
{
    /* Recursion that binds at each level then runs out of C stack first, which is a condition. */
    size_t stack_size = (size_t)(self->thread.stack.high - self->thread.stack.low);
    size_t count = min_size(max_size(stack_size, MIN_STACK), MAX_STACK) / sizeof(tnr_binding);
    char *mapping = tnr_memory_map(TABLE_SIZE + count * sizeof(tnr_binding));
    if (!mapping)
        return false;
    tnr_thread *state = public_of(self);
    state->bound_values = (tnr_value **)mapping;
    self->binding_base = state->binding_top = (tnr_binding *)(mapping + TABLE_SIZE);
    state->binding_limit = self->binding_base + count;
    return true;
}

tnr_binding *tnr_bind_slowly(tnr_thread *self)
{
    task *t = task_of(self);
    if (thread_of(self) == current_thread() && !t->binding_base && make_stack(t))
        return self->binding_top;
    end_inline_sequence(self);
    if (check_caller(self, "bind a variable") == TNR_OK)
        tnr_fail(TNR_NO_MEMORY, "no room for another binding: this thread has %zu",
                 binding_count(t));
    return NULL;
}

void tnr_unbind_to(task *self, size_t count)
{
    while (binding_count(self) > count) {
        tnr_binding *top = public_of(self)->binding_top - 1;
        tnr_unbind(public_of(self), (tnr_bound){top, top->entry, top->shadowed});
    }
}

void tnr_unbind_slowly(tnr_thread *self, tnr_binding *binding)
{
    /* One that failed, or has been undone already, leaves nothing to do. */
    if (binding && binding >= task_of(self)->binding_base)
        tnr_unbind_to(task_of(self), (size_t)(binding - task_of(self)->binding_base));
}

void tnr_visit_bindings(tnr_visitor *visitor, const task *t)
{
    for (size_t i = 0; i < binding_count(t); i++) {
        tnr_binding *binding = &t->binding_base[i];
        visitor->visit(visitor, &binding->value,
                       variables->types[binding->entry - t->thread.public.bound_values]);
    }
}

static uint32_t take_index(task *self, tnr_slot_type type)
{
    lock_control(self);
    uint32_t index = variables->first_free;
    if (index)
        variables->first_free = variables->next_free[index];
    else if (variables->last_used + 1 < MAX_VARIABLES)
        index = ++variables->last_used;
    variables->types[index] = (uint8_t)type;
    unlock_control(self);
    return index;
}

tnr_status tnr_variable_new(tnr_thread *self, tnr_slot_type type, tnr_value global_value,
                            tnr_variable *variable)
{
    IN_RUNTIME;
    if (!variable || (type != TNR_VALUE && type != TNR_POINTER))
        return tnr_fail(TNR_INVALID,
                        "a variable needs a place, and the type TNR_VALUE or TNR_POINTER");
    tnr_handle *global = type == TNR_VALUE ? tnr_handle_new_value(self, global_value)
                                           : tnr_handle_new(self, (void *)global_value);
    if (!global)
        return tnr_error();
    uint32_t index = take_index(task_of(self), type);
    if (!index) {
        tnr_handle_free(self, global);
        return tnr_fail(TNR_NO_MEMORY, "there are %zu variables already",
                        MAX_VARIABLES - 1 - ROOT_VALUES);
    }
    *variable = (tnr_variable){global, index};
    return TNR_OK;
}

tnr_status tnr_variable_free(tnr_thread *self, tnr_variable variable)
{
    IN_RUNTIME;
    tnr_status status = check_caller(self, "free a variable");
    if (status != TNR_OK)
        return status;
    if (!variable.global || !variable.index || variable.index >= MAX_VARIABLES ||
        variables->types[variable.index] == TNR_RAW)
        return tnr_fail(TNR_INVALID,
                        "cannot free a variable that was not made, or is free already");
    if (tnr_variable_is_bound(self, variable))
        return tnr_fail(TNR_WRONG_STATE, "cannot free a variable that this thread has bound");
    lock_control(task_of(self));
    variables->types[variable.index] = TNR_RAW;
    variables->next_free[variable.index] = variables->first_free;
    variables->first_free = (uint32_t)variable.index;
    unlock_control(task_of(self));
    return tnr_handle_free(self, variable.global);
}
