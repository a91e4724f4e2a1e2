/* A semaphore is its count. Each unit that is posted wakes a waiter, which takes one or finds that
 * another thread has. */
#include <tenure/sync.h>

#include "control/wait.h"
#include "platform/error.h"

tnr_status tnr_semaphore_wait(tnr_thread *self, tnr_semaphore *semaphore, uint64_t deadline)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "wait on a semaphore");
    if (status != TNR_OK)
        return status;
    for (;;) {
        uintptr_t count = __atomic_load_n(&semaphore->count, __ATOMIC_SEQ_CST);
        if (!count &&
            !tnr_wait_and_deliver(task_of(self), &(word_wait){"a semaphore", &semaphore->count,
                                                              .deadline = deadline}))
            return tnr_report_deadline("a semaphore");
        if (count && __atomic_compare_exchange_n(&semaphore->count, &count, count - 1, false,
                                                 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            return TNR_OK;
    }
}

tnr_status tnr_semaphore_post(tnr_thread *self, tnr_semaphore *semaphore, size_t count)
{
    IN_RUNTIME;
    tnr_status status = check_caller(self, "post a semaphore");
    if (status != TNR_OK)
        return status;
    tnr_atomic_begin(self);
    uintptr_t old = __atomic_load_n(&semaphore->count, __ATOMIC_SEQ_CST);
    bool fits;
    do
        fits = count <= UINTPTR_MAX - old;
    while (fits && !__atomic_compare_exchange_n(&semaphore->count, &old, old + count, false,
                                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    if (fits)
        tnr_wake(&semaphore->count, count);
    tnr_atomic_end(self);
    return fits ? TNR_OK : tnr_fail(TNR_INVALID, "posting %zu would overflow the semaphore", count);
}
