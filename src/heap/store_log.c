#include "heap/store_log.h"

#include <errno.h>

#include "heap/allocator.h"
#include "platform/memory.h"

enum {
    FIRST_CAPACITY = 1 << 10,
    MAX_CAPACITY = 1 << 16
};

bool tnr_store_log_grow(store_log *log)
{
    if (log->capacity == MAX_CAPACITY)
        return false;
    uint32_t capacity = log->capacity ? 4 * log->capacity : FIRST_CAPACITY;
    int clients_errno = errno;
    const void **slots =
        tnr_memory_grow(log->slots, log->capacity * WORD_SIZE, capacity * WORD_SIZE);
    errno = clients_errno;
    if (!slots)
        return false;
    log->slots = slots;
    log->capacity = capacity;
    return true;
}

void tnr_store_log_free(store_log *log)
{
    tnr_memory_unmap(log->slots, log->capacity * WORD_SIZE);
}

void tnr_each_logged_slot(logged_slot_function *function, void *data)
{
    for (const allocator *a = tnr_allocators(); a; a = a->next)
        for (size_t i = 0; i < a->stores.count; i++)
            function(data, a->stores.slots[i]);
}

void tnr_store_logs_reset(void)
{
    for (allocator *a = tnr_allocators(); a; a = a->next)
        a->stores.count = 0;
}
