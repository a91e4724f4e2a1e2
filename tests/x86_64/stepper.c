#include "stepper.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

enum {
    TRAP_FLAG = 0x100
};

static volatile long steps_left;
static volatile bool finished, happened;
static void (*pending_event)(void);

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (!finished && steps_left-- > 0)
        return;
    int saved_errno = errno;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    happened = !finished;
    if (happened)
        pending_event();
    errno = saved_errno;
}

bool run_with_event_at(long steps, void (*sequence)(void), void (*event)(void))
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(SIGTRAP, &action, NULL);
    steps_left = steps;
    pending_event = event;
    finished = happened = false;
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "memory", "cc");
    sequence();
    finished = true;
    __asm__ volatile("nop" : : : "memory");
    return happened;
}

void await_pending(int signal)
{
    for (sigset_t pending; sigpending(&pending) == 0 && !sigismember(&pending, signal);)
        sched_yield();
}
