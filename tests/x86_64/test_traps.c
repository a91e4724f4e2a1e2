/* Faults of the hardware as conditions. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support.h"

#define UNCHECKED NOINLINE __attribute__((no_sanitize("address", "undefined")))

static void start_trapping(void)
{
    start_with((tnr_options){0});
    assert_ok(tnr_enable_traps(main_thread, TNR_TRAP_ALL));
}

static UNCHECKED void *load(tnr_thread *self, void *address)
{
    (void)self;
    return *(void *volatile *)address;
}

static UNCHECKED void *divide(tnr_thread *self, void *divisor)
{
    (void)self;
    return (void *)((intptr_t)tnr_opaque((void *)100) / (intptr_t)divisor);
}

static UNCHECKED void *call(tnr_thread *self, void *function)
{
    ((void (*)(void))function)();
    return self;
}

static void *illegal(tnr_thread *self, void *unused)
{
    (void)self;
    __asm__ volatile("ud2");
    return unused;
}

static volatile double zero;

static UNCHECKED void *divide_floats(tnr_thread *self, void *quotient)
{
    *(volatile double *)quotient = 1 / zero;
    return self;
}

static UNCHECKED void *divide_extended(tnr_thread *self, void *quotient)
{
    *(volatile double *)quotient = (double)(1 / (long double)zero);
    __asm__ volatile("fwait");
    return self;
}

static void *take_logarithm(tnr_thread *self, void *result)
{
    *(volatile double *)result = log(zero);
    return self;
}

static tnr_condition expect(tnr_function *body, void *argument, int type)
{
    tnr_condition caught;
    require(tnr_try(tnr_self(), body, argument, NULL, &caught) == TNR_THROWN &&
            caught.type == type);
    return caught;
}

TEST(each_fault_is_a_condition_again_and_again)
{
    start_trapping();
    char *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double real;
    for (int round = 0; round < 100; round++) {
        assert_int_equal((uintptr_t)expect(load, (void *)24, TNR_NULL_ACCESS).address, 24);
        assert_ptr_equal(expect(load, forbidden + 8, TNR_WILD_ACCESS).address, forbidden + 8);
        expect(load, (void *)0xdbdbdbdbdbdbdbd8, TNR_WILD_ACCESS);
        expect(call, NULL, TNR_NULL_ACCESS);
        assert_false(expect(divide, NULL, TNR_INTEGER_DIVISION).in_foreign_code);
        assert_memory_equal(expect(illegal, NULL, TNR_ILLEGAL_INSTRUCTION).address, "\x0f\x0b", 2);

        tnr_set_float_modes(
            (tnr_float_modes){TNR_FLOAT_DIVISION_BY_ZERO | TNR_FLOAT_INEXACT, TNR_ROUND_UP});
        assert_int_equal(expect(divide_floats, &real, TNR_FLOAT_EXCEPTION).data,
                         TNR_FLOAT_DIVISION_BY_ZERO);
        expect(divide_extended, &real, TNR_FLOAT_EXCEPTION);
        assert_true(expect(take_logarithm, &real, TNR_FLOAT_EXCEPTION).in_foreign_code);
        collect(TNR_COLLECT_MINOR);
        assert_int_equal(tnr_get_float_modes().traps,
                         TNR_FLOAT_DIVISION_BY_ZERO | TNR_FLOAT_INEXACT);
        assert_int_equal(tnr_get_float_modes().rounding, TNR_ROUND_UP);
        tnr_set_float_modes((tnr_float_modes){0});
    }
}

static void divide_without_traps(tnr_thread *self)
{
    double real;
    tnr_set_float_modes((tnr_float_modes){0});
    divide_floats(self, &real);
    require(isinf(real));
}

static tnr_verdict mend(tnr_thread *self, tnr_condition *condition, void *unused)
{
    static const uintptr_t forty = 40;
    (void)unused;
    stack_t stack;
    sigaltstack(NULL, &stack);
    require(stack.ss_flags != SS_ONSTACK && !tnr_register(condition->registers, 99));
    make_garbage(self, 5 * MB);
    uintptr_t *result = tnr_register(condition->registers, TNR_REGISTER_RESULT);
    if (condition->type == TNR_NULL_ACCESS) {
        *(const void **)tnr_register(condition->registers, TNR_REGISTER_FIRST_ARGUMENT - 1) =
            &forty;
    } else if (condition->type == TNR_BREAKPOINT) {
        require(*(uint8_t *)condition->address == 0xcc);
        *result += 1;
    } else if (condition->type == TNR_ILLEGAL_INSTRUCTION) {
        *(uintptr_t *)tnr_register(condition->registers, TNR_REGISTER_PC) += 2;
        *result += 1;
        *(double *)tnr_register(condition->registers, TNR_REGISTER_FLOAT_RESULT) = 2.5;
    } else {
        require(tnr_get_float_modes().traps == TNR_FLOAT_DIVISION_BY_ZERO);
        tnr_set_resumed_float_modes(condition->registers, (tnr_float_modes){0});
    }
    return TNR_RESUME;
}

static void *trap_four_times(tnr_thread *self, void *unused)
{
    uintptr_t result, address = 0;
    double real;
    node *list = make_list(self, 5);
    __asm__ volatile("mov (%%rsi), %%rax; int3; ud2; movsd %%xmm0, %2"
                     : "=a"(result), "+S"(address), "=m"(real)
                     :
                     : "xmm0", "memory");
    require(result == 42 && real == 2.5 && is_list(list, 5));
    tnr_set_float_modes((tnr_float_modes){.traps = TNR_FLOAT_DIVISION_BY_ZERO});
    elsewhere(divide_without_traps);
    divide_floats(self, &real);
    require(isinf(real));
    return unused;
}

TEST(a_handler_can_change_registers_and_resume)
{
    start_trapping();
    assert_ok(tnr_with_handler(main_thread, mend, NULL, trap_four_times, NULL, NULL));
}

static void *throw_with_direction_set(tnr_thread *self, void *unused)
{
    (void)self;
    __asm__ volatile("std; ud2; cld");
    return unused;
}

TEST(unwinding_clears_the_direction_flag)
{
    start_trapping();
    expect(throw_with_direction_set, NULL, TNR_ILLEGAL_INSTRUCTION);
    assert_int_equal(__builtin_ia32_readeflags_u64() & 0x400, 0);
}

static void (*volatile at_each_level)(tnr_thread *self);
static _Thread_local size_t deepest;

static UNCHECKED void *recurse(tnr_thread *self, void *depth)
{
    deepest = (size_t)depth;
    if (at_each_level)
        at_each_level(self);
    void *volatile result = deepest < SIZE_MAX ? recurse(self, (char *)depth + 1) : NULL;
    return result;
}

static void use_malloc(tnr_thread *self)
{
    (void)self;
    /* Too large for the cache that needs no lock. */
    static _Thread_local void *block;
    free(block);
    block = malloc(2000);
    free(block);
    block = NULL;
}

static _Thread_local char formatted[16];

/* libc's deepest frames come between writing the two brackets. */
static void use_snprintf(tnr_thread *self)
{
    (void)self;
    static volatile double number = 0.5;
    memset(formatted, 0, sizeof formatted);
    require(snprintf(formatted, sizeof formatted, "[%.1f]", number) == 5);
}

static void use_the_heap(tnr_thread *self)
{
    require(tnr_alloc_sized(self, TNR_BYTES, 2000));
}

static void use_much_stack(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    volatile char room[200 * KB];
    for (size_t at = sizeof room; at; at -= KB)
        room[at - 1] = 1;
}

static void *recurse_under_cleanup(tnr_thread *self, void *unused)
{
    tnr_protect(self, recurse, use_much_stack, unused, NULL);
    return unused;
}

static void *overflow_repeatedly(tnr_thread *self, void *unused)
{
    node *list = make_list(self, 7);
    size_t first_depth = 0;
    for (int round = 0; round < 4; round++) {
        expect(recurse_under_cleanup, NULL, TNR_STACK_OVERFLOW);
        require(!formatted[0] || !strcmp(formatted, "[0.5]"));
        first_depth = round ? first_depth : deepest;
        require(deepest > 1000 && deepest < first_depth + first_depth / 4 && is_list(list, 7));
    }
    return unused;
}

static void *attach_and_overflow(void *unused)
{
    tnr_thread *self;
    assert_ok(tnr_thread_attach(&self));
    return overflow_repeatedly(self, unused);
}

static void *fill_the_stack(void *unused)
{
    volatile char room[1000 * KB];
    for (size_t at = sizeof room; at; at -= KB)
        room[at - 1] = 1;
    return unused;
}

static void run_native(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MB);
    require(pthread_create(&thread, &attributes, function, NULL) == 0 &&
            pthread_join(thread, NULL) == 0);
}

static atomic_bool done;

static void *collect_until_done(tnr_thread *self, void *unused)
{
    while (!done) {
        collect(TNR_COLLECT_COMPACT);
        assert_ok(tnr_sleep_until(self, tnr_after(100 * TNR_MICROSECOND)));
    }
    return unused;
}

TEST(any_thread_survives_overflow_again_and_again_while_others_collect)
{
    void (*const activities[])(tnr_thread *) = {NULL, use_malloc, use_snprintf, use_the_heap};
    start_trapping();
    done = false;
    tnr_thread *collector = spawn(collect_until_done, NULL);
    for (size_t i = 0; i < COUNT_OF(activities); i++) {
        at_each_level = activities[i];
        tnr_thread *others[3];
        for (size_t j = 0; j < COUNT_OF(others); j++)
            assert_ok(tnr_thread_spawn(main_thread, &(tnr_thread_options){.stack_size = 300 * KB},
                                       overflow_repeatedly, NULL, &others[j]));
        run_native(attach_and_overflow);
        run_native(
            fill_the_stack); /* libc gives it the same stack, which must have no guard left */
        overflow_repeatedly(main_thread, NULL);
        for (size_t j = 0; j < COUNT_OF(others); j++)
            join(others[j]);
    }
    done = true;
    join(collector);
    at_each_level = NULL;
}

static void *recurse_in_catches(tnr_thread *self, void *unused)
{
    tnr_catch(self, TAG + 1, recurse_in_catches, NULL, NULL);
    return unused;
}

static void print_and_allocate(tnr_thread *self, void *unused)
{
    (void)unused;
    char text[2000];
    require(snprintf(text, sizeof text, "%.100f", zero) > 0 && new_node(self, NULL, 0));
}

static void *recurse_in_cleanups(tnr_thread *self, void *unused)
{
    tnr_protect(self, recurse_in_cleanups, print_and_allocate, NULL, NULL);
    return unused;
}

static int retries;

static void *recurse_again_after_catching(tnr_thread *self, void *unused)
{
    while (tnr_try(self, recurse_again_after_catching, NULL, NULL, NULL) == TNR_THROWN &&
           ++retries < 1000)
        continue;
    return unused;
}

TEST(recursion_through_the_runtimes_frames_is_survived)
{
    start_trapping();
    for (int round = 0; round < 3; round++) {
        expect(recurse_in_catches, NULL, TNR_STACK_OVERFLOW);
        expect(recurse_in_cleanups, NULL, TNR_STACK_OVERFLOW);
    }
    recurse_again_after_catching(main_thread, NULL);
    assert_int_equal(retries, 1000);
}

static atomic_int nested_signals;

static void nest_signal(int signal)
{
    if (++nested_signals % 4)
        raise(signal);
}

static tnr_verdict take_signals_and_throw(tnr_thread *self, tnr_condition *condition, void *unused)
{
    require(condition->type == TNR_STACK_OVERFLOW);
    raise(SIGUSR1);
    collect(TNR_COLLECT_COMPACT);
    throw_interrupt(self, unused);
    return TNR_DECLINE;
}

static void *recurse_under_handler(tnr_thread *self, void *unused)
{
    tnr_with_handler(self, take_signals_and_throw, NULL, recurse, NULL, NULL);
    return unused;
}

static void *overflow_smallest_stack(tnr_thread *self, void *unused)
{
    require(tnr_catch(self, TAG, recurse_under_handler, NULL, NULL) == TNR_THROWN);
    return unused;
}

TEST(nested_signals_work_at_the_end_of_the_smallest_stack)
{
    start_trapping();
    for (int on_stack = 0; on_stack < 2; on_stack++) {
        sigaction(SIGUSR1,
                  &(struct sigaction){.sa_handler = nest_signal,
                                      .sa_flags = SA_NODEFER | (on_stack ? SA_ONSTACK : 0)},
                  NULL);
        tnr_thread *thread;
        assert_ok(tnr_thread_spawn(main_thread, &(tnr_thread_options){.stack_size = 1},
                                   overflow_smallest_stack, NULL, &thread));
        join(thread);
    }
    assert_int_equal(nested_signals, 8);
}

static void report_fault(int signal, siginfo_t *info, void *context)
{
    stack_t stack;
    sigaltstack(NULL, &stack);
    char *instruction = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    bool true_to_life = signal == SIGSEGV && info->si_addr == (void *)24 &&
                        stack.ss_flags == SS_ONSTACK &&
                        (uintptr_t)(instruction - (char *)load) < 64;
    _exit(true_to_life ? 42 : 1);
}

static tnr_verdict decline(tnr_thread *self, tnr_condition *condition, void *unused)
{
    (void)self, (void)condition, (void)unused;
    return TNR_DECLINE;
}

static void decline_with_earlier_handler(void)
{
    sigaction(
        SIGSEGV,
        &(struct sigaction){.sa_sigaction = report_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK},
        NULL);
    start_trapping();
    tnr_with_handler(main_thread, decline, NULL, load, (void *)24, NULL);
}

static void *load_in_foreign_code(tnr_thread *self, void *unused)
{
    tnr_foreign_begin(self);
    return load(self, unused);
}

static void fault_under_foreign_code(void)
{
    signal(SIGSEGV, SIG_DFL);
    start_trapping();
    tnr_try(main_thread, load_in_foreign_code, NULL, NULL, NULL);
}

static void overflow_unhandled(void)
{
    signal(SIGSEGV, SIG_DFL);
    start_trapping();
    tnr_with_handler(main_thread, decline, NULL, recurse, NULL, NULL);
}

TEST(a_trap_that_no_handler_takes_goes_where_it_would_have_gone)
{
    char output[500];
    assert_int_equal(run_in_child(decline_with_earlier_handler, output, sizeof output), 42);
    assert_int_equal(run_in_child(fault_under_foreign_code, output, sizeof output), -SIGSEGV);
    assert_int_equal(run_in_child(overflow_unhandled, output, sizeof output), -SIGSEGV);
    assert_non_null(strstr(output, "has run out of stack"));
}

RUN_TESTS(WITH_OPTIONS(recursion_through_the_runtimes_frames_is_survived),
          WITH_OPTIONS(each_fault_is_a_condition_again_and_again),
          WITH_OPTIONS(a_handler_can_change_registers_and_resume),
          WITH_OPTIONS(unwinding_clears_the_direction_flag),
          WITH_OPTIONS(any_thread_survives_overflow_again_and_again_while_others_collect),
          WITH_OPTIONS(nested_signals_work_at_the_end_of_the_smallest_stack),
          WITH_OPTIONS(a_trap_that_no_handler_takes_goes_where_it_would_have_gone))
