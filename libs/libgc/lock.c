#include "lock.h"

#include "platform/futex.h"
#include "thread/world.h"

static futex_lock lock;
static _Thread_local unsigned depth;

bool layer_holds_lock(void)
{
    return depth != 0;
}

static void *wait_for_lock(void *unused)
{
    take_lock(&lock);
    return unused;
}

void GC_alloc_lock(void)
{
    if (!depth && !try_lock(&lock)) {
        /* The holder may be about to stop the world, and need not signal a parked thread. */
        thread *self = tnr_current_thread;
        if (self && !is_parked(self))
            tnr_call_parked(self, wait_for_lock, NULL);
        else
            take_lock(&lock);
    }
    depth++;
}

void GC_alloc_unlock(void)
{
    if (!--depth)
        drop_lock(&lock);
}

void *GC_call_with_alloc_lock(GC_fn_type function, void *data)
{
    WITH_LOCK;
    return function(data);
}
