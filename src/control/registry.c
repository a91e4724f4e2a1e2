#include "control/registry.h"

#include <inttypes.h>
#include <string.h>

#include "control/host_signals.h"
#include "control/timers.h"
#include "platform/error.h"
#include "platform/native_thread.h"

futex_lock tnr_control_lock;
address_map tnr_tasks;

fiber_hooks tnr_fiber_hooks;

static uintptr_t next_id = 1;

bool tnr_register_task(task *t)
{
    address_entry *entry =
        tnr_timers_reserve(tnr_tasks.count + 1) ? tnr_map_insert(&tnr_tasks, next_id) : NULL;
    if (!entry)
        return false;
    t->id = next_id;
    next_id += 2;
    entry->value = (uintptr_t)t;
    return true;
}

void tnr_unregister_task(task *t)
{
    address_entry *entry = tnr_map_find(&tnr_tasks, (uintptr_t)t->id);
    if (entry)
        tnr_map_remove(&tnr_tasks, entry);
    tnr_timers_forget(t);
}

static void make_known(task *t)
{
    if (!t->is_known)
        t->is_known = true;
}

static task *find_fiber(tnr_thread_id id)
{
    task *t = task_of(tnr_fiber_record((size_t)((id / 2 - 1) % MAX_FIBERS)));
    if (!t || !t->is_listed || t->id != id)
        return NULL;
    make_known(t);
    return t->is_listed && t->id == id ? t : NULL;
}

task *tnr_find_task(tnr_thread_id id)
{
    if (id % 2 == 0)
        return find_fiber(id);
    const address_entry *entry = tnr_map_find(&tnr_tasks, (uintptr_t)id);
    return entry ? (task *)entry->value : NULL;
}

void tnr_unlist(task *self)
{
    self->is_listed = false;
    if (self->thread.is_fiber && !self->is_known)
        return;
    lock_control(self);
    tnr_unregister_task(self);
    unlock_control(self);
    tnr_reconsider_signals();
}

tnr_status tnr_refuse_id(tnr_thread_id id)
{
    return tnr_fail(TNR_NO_THREAD, "thread %" PRIu64 " has ended, or never existed", id);
}

tnr_thread_id tnr_thread_id_of(const tnr_thread *record)
{
    if (!record)
        return TNR_ANY_THREAD;
    make_known((task *)record);
    return ((const task *)record)->id;
}

tnr_status tnr_thread_set_name(tnr_thread *self, const char *name)
{
    IN_RUNTIME;
    tnr_status status = check_caller(self, "name a thread");
    if (status != TNR_OK)
        return status;
    char copy[TNR_NAME_SIZE];
    tnr_copy_name(copy, sizeof copy, name);
    lock_control(task_of(self));
    tnr_copy_name(task_of(self)->name, TNR_NAME_SIZE, copy);
    unlock_control(task_of(self));
    if (!thread_of(self)->is_fiber)
        tnr_native_set_name(copy);
    return TNR_OK;
}

static void describe(const task *t, tnr_thread_info *info)
{
    *info = (tnr_thread_info){.id = t->id,
                              .kernel_id = t->thread.id,
                              .is_fiber = t->thread.is_fiber,
                              .priority = t->priority};
    memcpy(info->name, t->name, sizeof info->name);
}

tnr_status tnr_thread_describe(tnr_thread *self, tnr_thread_id id, tnr_thread_info *info)
{
    tnr_status status = check_caller(self, "describe a thread");
    if (status != TNR_OK)
        return status;
    lock_control(task_of(self));
    const task *t = tnr_find_task(id);
    if (t && info)
        describe(t, info);
    unlock_control(task_of(self));
    return t ? TNR_OK : tnr_refuse_id(id);
}

typedef struct {
    tnr_thread_info *infos;
    size_t capacity, count;
} listing;

static bool add_to_list(void *data, thread *t)
{
    listing *list = data;
    if ((!t->is_fiber || task_of(t)->is_listed) && list->count++ < list->capacity)
        describe(task_of(t), &list->infos[list->count - 1]);
    return true;
}

size_t tnr_list_threads(tnr_thread *self, tnr_thread_info *infos, size_t capacity)
{
    if (check_caller(self, "list threads") != TNR_OK)
        return 0;
    listing list = {infos, capacity, 0};
    lock_control(task_of(self));
    FOR_EACH_ENTRY (entry, &tnr_tasks)
        add_to_list(&list, (thread *)entry->value);
    tnr_each_fiber(false, add_to_list, &list);
    unlock_control(task_of(self));
    return list.count;
}
