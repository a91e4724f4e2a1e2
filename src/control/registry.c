#include "control/registry.h"

#include <inttypes.h>
#include <string.h>

#include "control/timers.h"
#include "platform/error.h"
#include "platform/native_thread.h"

futex_lock tnr_control_lock;
address_map tnr_tasks;

static tnr_thread_id last_id;

bool tnr_register_task(task *t)
{
    address_entry *entry =
        tnr_timers_reserve(tnr_tasks.count + 1) ? tnr_map_insert(&tnr_tasks, last_id + 1) : NULL;
    if (!entry)
        return false;
    t->id = ++last_id;
    entry->value = (uintptr_t)t;
    return true;
}

void tnr_unregister_task(task *t)
{
    address_entry *entry = tnr_map_find(&tnr_tasks, t->id);
    if (entry)
        tnr_map_remove(&tnr_tasks, entry);
    tnr_timers_forget(t);
}

task *tnr_find_task(tnr_thread_id id)
{
    const address_entry *entry = tnr_map_find(&tnr_tasks, id);
    return entry ? (task *)entry->value : NULL;
}

tnr_status tnr_refuse_id(tnr_thread_id id)
{
    return tnr_fail(TNR_NO_THREAD, "thread %" PRIuPTR " has ended, or never existed", id);
}

tnr_thread_id tnr_thread_id_of(const tnr_thread *record)
{
    return record ? ((const task *)record)->id : TNR_ANY_THREAD;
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
    tnr_native_set_name(copy);
    return TNR_OK;
}

static void describe(const task *t, tnr_thread_info *info)
{
    *info = (tnr_thread_info){.id = t->id, .kernel_id = t->thread.id};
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

size_t tnr_list_threads(tnr_thread *self, tnr_thread_info *infos, size_t capacity)
{
    if (check_caller(self, "list threads") != TNR_OK)
        return 0;
    size_t count = 0;
    lock_control(task_of(self));
    FOR_EACH_ENTRY (entry, &tnr_tasks)
        if (count++ < capacity)
            describe((task *)entry->value, &infos[count - 1]);
    unlock_control(task_of(self));
    return count;
}
