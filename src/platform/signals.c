#include "platform/signals.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/memory.h"
#include "platform/numbers.h"

enum {
    HANDLER_ROOM = 64 * 1024, /* a stopped thread traces here, clients' callbacks included */
    NESTED_FRAMES = 8
};

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};

/* Its address marks our signals. */
static char our_mark;

static bool queue(pid_t thread, const siginfo_t *info)
{
    return syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, info->si_signo, info) == 0;
}

void tnr_signal_send(pid_t thread, int signal)
{
    siginfo_t info = {.si_signo = signal, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = &our_mark;
    queue(thread, &info);
}

bool tnr_signal_is_ours(const siginfo_t *info)
{
    return info->si_code == SI_QUEUE && info->si_value.sival_ptr == &our_mark;
}

bool tnr_signal_repeat(const siginfo_t *info)
{
    return queue(gettid(), info);
}

bool tnr_signal_hold(const siginfo_t *info, ucontext_t *context)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, info->si_signo);
    pthread_sigmask(SIG_BLOCK, &one, NULL); /* the handler may have SA_NODEFER */
    if (!tnr_signal_repeat(info))
        return false;
    sigaddset(&context->uc_sigmask, info->si_signo);
    return true;
}

void tnr_signals_unblock(uint64_t signals)
{
    sigset_t set;
    sigemptyset(&set);
    for (; signals; signals &= signals - 1)
        sigaddset(&set, __builtin_ctzll(signals) + 1);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

bool tnr_signal_is_fault(const siginfo_t *info)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (info->si_signo == faults[i])
            return info->si_code > 0;
    return false;
}

void tnr_signals_asynchronous(sigset_t *set)
{
    sigfillset(set);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(set, faults[i]);
}

void tnr_signals_block(sigset_t *saved)
{
    sigset_t set;
    tnr_signals_asynchronous(&set);
    pthread_sigmask(SIG_BLOCK, &set, saved);
}

void tnr_signals_restore(const sigset_t *saved)
{
    pthread_sigmask(SIG_SETMASK, saved, NULL);
}

static size_t signal_stack_size(void)
{
    size_t frame = max_size(getauxval(AT_MINSIGSTKSZ), 4 * KB);
    return round_up(HANDLER_ROOM + NESTED_FRAMES * frame, tnr_page_size());
}

bool tnr_signal_stack_create(signal_stack *stack)
{
    *stack = (signal_stack){.mapping = tnr_memory_map(tnr_page_size() + signal_stack_size())};
    if (stack->mapping && !tnr_memory_guard(stack->mapping, tnr_page_size()))
        tnr_signal_stack_destroy(stack);
    return stack->mapping != NULL;
}

void tnr_signal_stack_install(signal_stack *stack)
{
    stack_t used = {.ss_sp = (char *)stack->mapping + tnr_page_size(),
                    .ss_size = signal_stack_size()};
    sigaltstack(NULL, &stack->replaced);
    if (stack->replaced.ss_size >= used.ss_size || sigaltstack(&used, NULL) != 0) {
        tnr_signal_stack_destroy(stack);
        used = stack->replaced;
    }
    stack->range = (memory_range){used.ss_sp, (char *)used.ss_sp + used.ss_size};
}

void tnr_signal_stack_uninstall(signal_stack *stack)
{
    stack_t current;
    sigaltstack(NULL, &current);
    if (stack->mapping && current.ss_sp == stack->range.low)
        sigaltstack(&stack->replaced, NULL);
}

void tnr_signal_stack_destroy(signal_stack *stack)
{
    tnr_memory_unmap(stack->mapping, tnr_page_size() + signal_stack_size());
    stack->mapping = NULL;
}
