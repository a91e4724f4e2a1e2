/* Each thread's bindings are a stack, and a table that gives each variable's innermost one. Both
 * are in one mapping, made at the first binding, that takes memory only as it is used. It never
 * moves, so reading a variable needs no section. Until then the thread shares an empty table. */
#pragma once

#include "control/task.h"
#include "heap/slots.h"

/* Variables that the root stack uses. */
enum {
    ROOT_POINTERS = 1,
    ROOT_VALUES
};

tnr_status tnr_bindings_open(void);
void tnr_bindings_close(void);

/* Gives a new task no bindings, and frees those of one that has ended. */
void tnr_bindings_begin(task *t);
void tnr_bindings_end(task *t);

static inline size_t binding_count(const task *t)
{
    return t->binding_base ? (size_t)(t->thread.public.binding_top - t->binding_base) : 0;
}

void tnr_unbind_to(task *self, size_t count);

void tnr_visit_bindings(tnr_visitor *visitor, const task *t);
