#include "platform/handlers.h"

#include <pthread.h>
#include <string.h>

#include "platform/numbers.h"

#define FLAGS (SA_SIGINFO | SA_RESTART | SA_ONSTACK)
#define CHECKED_FLAGS (FLAGS | SA_NODEFER | (int)SA_RESETHAND)

static struct {
    signal_function *ours;
    struct sigaction earlier;
    struct sigaction usurper; /* replaced ours, and was replaced in turn by a repair */
} handlers[NSIG];

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool set_ours(int signal, signal_function *function)
{
    struct sigaction action = {.sa_sigaction = function, .sa_flags = FLAGS};
    tnr_signals_asynchronous(&action.sa_mask);
    return sigaction(signal, &action, NULL) == 0;
}

bool tnr_handler_install(int signal, signal_function *function)
{
    /* The earlier one is read first, as ours may run at once. */
    if (signal <= 0 || signal >= NSIG || sigaction(signal, NULL, &handlers[signal].earlier) != 0)
        return false;
    handlers[signal].usurper = (struct sigaction){0};
    if (!set_ours(signal, function))
        return false;
    handlers[signal].ours = function;
    return true;
}

signal_function *tnr_handler_of(int signal)
{
    return signal > 0 && signal < NSIG ? handlers[signal].ours : NULL;
}

void tnr_handler_remove(int signal)
{
    struct sigaction current;
    if (!tnr_handler_of(signal) || sigaction(signal, NULL, &current) != 0)
        return;
    const struct sigaction *usurper = &handlers[signal].usurper;
    if (current.sa_sigaction == handlers[signal].ours)
        sigaction(signal, is_function(usurper) ? usurper : &handlers[signal].earlier, NULL);
    handlers[signal].ours = NULL;
}

const char *tnr_handler_repair(int signal)
{
    struct sigaction current;
    signal_function *ours = tnr_handler_of(signal);
    if (!ours || sigaction(signal, NULL, &current) != 0)
        return NULL;
    bool replaced = current.sa_sigaction != ours;
    if (replaced && is_function(&current))
        handlers[signal].usurper = current;
    /* Its mask may have been lost too. */
    set_ours(signal, ours);
    if (replaced)
        return is_function(&current) ? "was replaced by another" : "was removed";
    if (!(current.sa_flags & SA_SIGINFO))
        return "was put back without SA_SIGINFO";
    return (current.sa_flags & CHECKED_FLAGS) != FLAGS ? "was put back with other flags" : NULL;
}

bool tnr_handler_has_earlier(int signal)
{
    return is_function(&handlers[signal].usurper) || is_function(&handlers[signal].earlier);
}

/* A usurper may pass the signal on to the handler that it found, which is ours. The last word of
 * the siginfo, which the kernel clears, says that it has had its turn. */
static struct sigaction *next_action(siginfo_t *info)
{
    word *had_turn = (word *)(info + 1) - 1;
    if (!is_function(&handlers[info->si_signo].usurper) || *had_turn == (uintptr_t)handlers)
        return &handlers[info->si_signo].earlier;
    *had_turn = (uintptr_t)handlers;
    return &handlers[info->si_signo].usurper;
}

static void take_default_action(siginfo_t *info)
{
    sigaction(info->si_signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    tnr_signal_repeat(info);
}

void tnr_handler_forward(siginfo_t *info, ucontext_t *context, bool ignore_default)
{
    int signal = info->si_signo;
    struct sigaction *next = next_action(info);
    struct sigaction action = *next;
    if (!is_function(&action)) {
        if (tnr_signal_is_fault(info) || (action.sa_handler == SIG_DFL && !ignore_default))
            take_default_action(info);
        return;
    }
    if (action.sa_flags & (int)SA_RESETHAND)
        next->sa_handler = SIG_DFL;

    sigset_t mask = action.sa_mask;
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&mask, signal);
    for (int other = 1; other < NSIG; other++)
        if (sigismember(&context->uc_sigmask, other) == 1)
            sigaddset(&mask, other);

    if (!(action.sa_flags & SA_ONSTACK) && can_divert(context)) {
        tnr_context_divert(info, context, action.sa_sigaction);
        memcpy(&context->uc_sigmask, &mask,
               (NSIG - 1) / CHAR_BIT); /* all that the kernel has room for */
        return;
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
}
