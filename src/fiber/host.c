/* Fibers that a host's event loop runs. There is one seat, which the host's thread has while it is
 * in tnr_run_fibers. The rest of the time the seat is like an idle lookout, whose doorbell and
 * poller the host waits for. */
#include "fiber/dispatch.h"
#include "fiber/poller.h"
#include "fiber/scheduler.h"
#include "fiber/stacks.h"
#include "fiber/workers.h"

static tnr_status prepare(tnr_thread *self, const char *action)
{
    tnr_status status = check_may_wait(self, action);
    if (status == TNR_OK && !tnr_scheduler.is_hosted)
        return tnr_fail(TNR_WRONG_STATE, "cannot %s without the option hosted_fibers", action);
    return status != TNR_OK || tnr_scheduler.is_running ? status
                                                        : tnr_scheduler_start(task_of(self));
}

tnr_status tnr_scheduler_descriptor(tnr_thread *self, int *descriptor)
{
    IN_RUNTIME;
    if (!descriptor)
        return tnr_fail(TNR_INVALID, "tnr_scheduler_descriptor needs a place for the descriptor");
    tnr_status status = prepare(self, "get the scheduler's descriptor");
    *descriptor = status == TNR_OK ? tnr_scheduler.hosts_descriptor : -1;
    return status;
}

static void run_turn(worker *w)
{
    seat *s = w->seat;
    s->is_idle = false;
    tnr_scheduler.lookout = NULL;
    disarm(&s->bell);
    tnr_doorbell_silence(&s->bell);
    tnr_scheduler.host_is_recalled = false;
    tnr_poll_descriptors();
    for (fiber *f; !tnr_scheduler.host_is_recalled && (f = tnr_next_fiber(w));) {
        s->running = f;
        ring(&tnr_scheduler.monitor_bell);
        tnr_run_from_worker(w, f);
        if (w->is_orphan)
            return;
    }
    tnr_return_free_fibers(w);
    tnr_scheduler.lookout = s;
    s->is_idle = true;
    arm(&s->bell);
    if (s->count)
        ring(&s->bell);
}

tnr_status tnr_run_fibers(tnr_thread *self)
{
    IN_RUNTIME;
    tnr_status status = prepare(self, "run fibers");
    if (status != TNR_OK)
        return status;
    if (thread_of(self)->is_fiber)
        return tnr_fail(TNR_WRONG_STATE, "cannot run fibers from a fiber");
    tnr_thread_id host = TNR_ANY_THREAD;
    if (!atomic_compare_exchange_strong(&tnr_scheduler.host, &host, task_of(self)->id) &&
        host != task_of(self)->id)
        return tnr_fail(TNR_WRONG_STATE, "cannot run fibers: thread %llu does that",
                        (unsigned long long)host);
    int saved_errno = errno;
    worker w = {.seat = tnr_scheduler.seats};
    tnr_atomic_begin(self);
    tnr_become_worker(&w, thread_of(self));
    run_turn(&w);
    thread_of(self)->worker = NULL;
    tnr_atomic_end(self);
    errno = saved_errno;
    return TNR_OK;
}
