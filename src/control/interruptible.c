#include "control/interruptible.h"

#include "control/task.h"
#include "platform/error.h"
#include "platform/modules.h"

enum {
    MAX_RANGES = 1024
};

/* Changed under the control lock, and read without. An entry is free if its end is zero. */
static struct {
    _Atomic uintptr_t start, end;
} ranges[MAX_RANGES];
static _Atomic size_t range_count;

static bool range_has(size_t index, const void *address)
{
    uintptr_t end = ranges[index].end;
    /* The second look is for an entry that was reused between the first two. */
    return (uintptr_t)address < end && (uintptr_t)address >= ranges[index].start &&
           ranges[index].end == end;
}

bool tnr_is_interruptible(const void *instruction)
{
    for (size_t i = 0; i < range_count; i++)
        if (range_has(i, instruction))
            return true;
    return false;
}

bool tnr_any_code_is_interruptible(void)
{
    return range_count != 0;
}

static bool add_range(uintptr_t start, uintptr_t end)
{
    size_t vacant = range_count;
    for (size_t i = 0; i < range_count; i++) {
        if (ranges[i].start == start && ranges[i].end == end)
            return true;
        if (!ranges[i].end)
            vacant = i;
    }
    if (vacant == MAX_RANGES)
        return false;
    ranges[vacant].start = start;
    ranges[vacant].end = end;
    range_count = max_size(range_count, vacant + 1);
    return true;
}

tnr_status tnr_declare_code(tnr_thread *self, const void *start, size_t size)
{
    tnr_status status = check_caller(self, "declare code");
    if (status != TNR_OK)
        return status;
    if (!start || !size || size > UINTPTR_MAX - (uintptr_t)start)
        return tnr_fail(TNR_INVALID, "%zu bytes at %p are not a range of code", size, start);
    lock_control(task_of(self));
    bool added = add_range((uintptr_t)start, (uintptr_t)start + size);
    unlock_control(task_of(self));
    return added ? TNR_OK
                 : tnr_fail(TNR_NO_MEMORY, "%d ranges of code are declared already", MAX_RANGES);
}

tnr_status tnr_declare_module(tnr_thread *self, const void *address)
{
    IN_RUNTIME;
    memory_range code;
    if (!tnr_module_code(address, &code))
        return tnr_fail(TNR_INVALID, "%p is not in the executable or a shared object", address);
    if (tnr_code_has_malloc(code))
        return tnr_fail(
            TNR_INVALID,
            "the module at %p contains malloc, which must not be interrupted; link "
            "libc, the allocator and sanitizers as shared libraries, or use tnr_declare_code",
            address);
    return tnr_declare_code(self, code.low, (size_t)(code.high - code.low));
}

tnr_status tnr_withdraw_code(tnr_thread *self, const void *address)
{
    tnr_status status = check_caller(self, "withdraw code");
    if (status != TNR_OK)
        return status;
    lock_control(task_of(self));
    bool declared = tnr_is_interruptible(address);
    for (size_t i = 0; i < range_count; i++)
        if (range_has(i, address))
            ranges[i].end = 0;
    unlock_control(task_of(self));
    return declared ? TNR_OK : tnr_fail(TNR_INVALID, "the code at %p was not declared", address);
}

void tnr_interruptible_close(void)
{
    range_count = 0;
}
