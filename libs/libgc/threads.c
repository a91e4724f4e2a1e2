#include "threads.h"

#include <stdlib.h>

#include "allocate.h"
#include "control/task.h"
#include "lock.h"
#include "messages.h"
#include "platform/native_thread.h"
#include "settings.h"
#include "thread/world.h"

_Thread_local client *layer_client;

static client *clients;
static _Thread_local bool is_ending; /* it has outstayed a round of destructors */

client *layer_clients(void)
{
    return clients;
}

static void drop_client(client *c)
{
    *(c->previous ? &c->previous->next : &clients) = c->next;
    if (c->next)
        c->next->previous = c->previous;
    free(c);
}

static void leave(void)
{
    WITH_LOCK;
    client *c = layer_client;
    layer_client = NULL;
    thread_of(c->self)->stack = c->own_stack;
    thread_of(c->self)->stack_grows = c->own_stack_grows;
    is_ending = task_of(c->self)->lingering_rounds == SIZE_MAX;
    layer_give_up_freed(c);
    drop_client(c);
}

static client *adopt(tnr_thread *self)
{
    const thread *t = thread_of(self);
    client *c = malloc(sizeof *c);
    if (!c)
        layer_abort("no memory to register a thread");
    *c = (client){.self = self,
                  .id = pthread_self(),
                  .stack_bottom = t->stack.high,
                  .own_stack = t->stack,
                  .own_stack_grows = t->stack_grows,
                  .next = clients};
    if (clients)
        clients->previous = c;
    task_of(self)->before_leaving = leave;
    task_of(self)->lingering_rounds =
        !is_ending; /* clients use the heap in their own destructors */
    tnr_signals_unblock(signal_bit(layer_settings.thr_restart_signal));
    return layer_client = clients = c;
}

void layer_adopt_first(tnr_thread *self)
{
    client *c = adopt(self);
    c->is_registered = c->is_first = true;
    if (!GC_stackbottom)
        GC_stackbottom = c->stack_bottom;
}

client *layer_enter(void)
{
    if (!layer_client)
        GC_init();
    if (layer_client)
        return layer_client;
    WITH_LOCK;
    tnr_thread *self;
    if (tnr_thread_attach(&self) != TNR_OK)
        layer_abort(tnr_error_message());
    return adopt(self);
}

void layer_forget_other_clients(void)
{
    for (client *c = clients, *next; c; c = next) {
        next = c->next;
        if (c != layer_client)
            drop_client(c);
    }
}

static char **bottom_of(client *c)
{
    return c->is_first ? &GC_stackbottom : &c->stack_bottom;
}

void layer_locate_stacks(void)
{
    for (client *c = clients; c; c = c->next) {
        thread *t = thread_of(c->self);
        bool switched = !is_on_stack(c->own_stack, *bottom_of(c)) &&
                        !is_on_stack(c->own_stack, t->parking.stack_pointer);
        t->stack = switched ? (memory_range){NULL, *bottom_of(c)} : c->own_stack;
        t->stack_grows = switched || c->own_stack_grows;
    }
}

void *GC_get_my_stackbottom(struct GC_stack_base *base)
{
    client *c = layer_enter();
    WITH_LOCK;
    base->mem_base = *bottom_of(c);
    return c;
}

void GC_set_stackbottom(void *handle, const struct GC_stack_base *base)
{
    *(GC_is_init_called() ? bottom_of(handle ? handle : layer_enter()) : &GC_stackbottom) =
        base->mem_base;
}

int GC_get_stack_base(struct GC_stack_base *base)
{
    memory_range stack;
    if (layer_client)
        stack = layer_client->own_stack;
    else if (tnr_native_stack(pthread_self(), &stack) != 0)
        return GC_UNIMPLEMENTED;
    base->mem_base = stack.high;
    return GC_SUCCESS;
}

void *GC_call_with_stack_base(GC_stack_base_func function, void *argument)
{
    struct GC_stack_base base = {__builtin_frame_address(0)};
    void *result = function(&base, argument);
    GC_reachable_here(&base); /* or the call could take this frame's place */
    return result;
}

int GC_register_my_thread(const struct GC_stack_base *base)
{
    client *c = layer_enter();
    WITH_LOCK;
    if (c->is_registered)
        return GC_DUPLICATE;
    c->is_registered = true;
    c->stack_bottom = base->mem_base;
    return GC_SUCCESS;
}

int GC_thread_is_registered(void)
{
    return layer_client && layer_client->is_registered;
}

int GC_unregister_my_thread(void)
{
    client *c = layer_client;
    if (!c)
        return GC_SUCCESS;
    /* Inside a blocking call it stays attached, which does no harm, until it ends. */
    c->is_registered = false;
    tnr_thread_detach(c->self);
    return GC_SUCCESS;
}

/* The runtime asks the kernel for the signal stack each time that a thread stops. */
void GC_register_altstack(void *stack, GC_word stack_size, void *signal_stack_start, GC_word size)
{
    (void)stack, (void)stack_size, (void)signal_stack_start, (void)size;
}

void *GC_do_blocking(GC_fn_type function, void *data)
{
    return tnr_call_blocking(layer_enter()->self, function, data);
}

typedef struct {
    GC_fn_type function;
    void *argument;
} active_call;

static void *call_active(tnr_thread *self, void *call)
{
    (void)self;
    return ((active_call *)call)->function(((active_call *)call)->argument);
}

void *GC_call_with_gc_active(GC_fn_type function, void *data)
{
    return tnr_call_unblocked(layer_enter()->self, call_active, &(active_call){function, data});
}
