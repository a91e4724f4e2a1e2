/* Stopping one thread, or all, for the client.
 *
 * The runtime has no use for libgc's second signal, so that suspends a thread: it waits in the
 * handler, where a collection can still stop it. Whoever suspends holds the lock until it is there.
 */
#include "lock.h"
#include "platform/futex.h"
#include "settings.h"
#include "thread/world.h"
#include "threads.h"

enum {
    NOT_SUSPENDED,
    ASKED,
    SUSPENDED
};

static void wait_while(client *c, uint32_t state)
{
    while (c->suspension == state)
        tnr_futex_wait(&c->suspension, state, TNR_FOREVER);
}

static void set_suspension(client *c, uint32_t state)
{
    c->suspension = state;
    tnr_futex_wake(&c->suspension, INT_MAX);
}

static void stay_suspended(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    client *c = layer_client;
    if (!c || tnr_defer_signal(info, context))
        return;
    /* It may be asked again before it has left. */
    while (c->suspension == ASKED) {
        set_suspension(c, SUSPENDED);
        wait_while(c, SUSPENDED);
    }
}

static client *find_client(pthread_t id)
{
    client *c = layer_clients();
    while (c && !pthread_equal(c->id, id))
        c = c->next;
    return c;
}

void GC_suspend_thread(pthread_t id)
{
    GC_alloc_lock();
    client *c = find_client(id);
    bool is_self = c && c == layer_client;
    if (is_self) {
        c->suspension = SUSPENDED;
    } else if (c && c->suspension == NOT_SUSPENDED) {
        struct sigaction action = {.sa_sigaction = stay_suspended,
                                   .sa_flags = SA_SIGINFO | SA_RESTART};
        tnr_signals_asynchronous(&action.sa_mask);
        sigdelset(&action.sa_mask, layer_settings.suspend_signal);
        sigaction(layer_settings.thr_restart_signal, &action, NULL);
        c->suspension = ASKED;
        pthread_kill(id, layer_settings.thr_restart_signal);
        wait_while(c, ASKED);
    }
    GC_alloc_unlock();
    if (is_self)
        wait_while(c, SUSPENDED);
}

void GC_resume_thread(pthread_t id)
{
    WITH_LOCK;
    client *c = find_client(id);
    if (c)
        set_suspension(c, NOT_SUSPENDED);
}

int GC_is_thread_suspended(pthread_t id)
{
    WITH_LOCK;
    const client *c = find_client(id);
    return c && c->suspension == SUSPENDED;
}

void GC_stop_world_external(void)
{
    thread *self = thread_of(layer_enter()->self);
    GC_alloc_lock();
    tnr_world_lock(self);
    tnr_world_halt(self);
}

void GC_start_world_external(void)
{
    tnr_world_resume();
    tnr_world_unlock();
    GC_alloc_unlock();
}
