/* The only reference to an object is in each register in turn, or in the red zone. */
#include "support.h"

static atomic_bool holding, collected;
static volatile uintptr_t hidden;

static void make_hidden(tnr_thread *self)
{
    hidden = disguise(make_list(self, 3));
}

/* Reveals the address in rax, which `put` moves away and `get` brings back, around a spin. */
#define HOLDER(name, put, get, ...)                           \
    static void *name(tnr_thread *self, void *unused)         \
    {                                                         \
        (void)self;                                           \
        uintptr_t address = hidden;                           \
        __asm__ volatile("not %%rax\n" put "\n"               \
                         "movb $1, %1\n"                      \
                         "1: pause; cmpb $0, %2; je 1b\n" get \
                         : "+a"(address), "=m"(holding)       \
                         : "m"(collected)                     \
                         : "memory", "cc", ##__VA_ARGS__);    \
        require(is_list((node *)address, 3));                 \
        return unused;                                        \
    }

#define CLEAR "\nxor %%eax, %%eax"
#define GENERAL(r) HOLDER(in_##r, "mov %%rax, %%" #r CLEAR, "mov %%" #r ", %%rax", #r)
#define VECTOR(r)                                                               \
    HOLDER(in_##r, "movq %%rax, %%" #r "; pshufd $0x4e, %%" #r ", %%" #r CLEAR, \
           "pshufd $0x4e, %%" #r ", %%" #r "; movq %%" #r ", %%rax", #r)

/* clang-format off */
#define EACH_GENERAL(X) X(rbx) X(rcx) X(rdx) X(rsi) X(rdi) X(r8) X(r9) X(r10) X(r11) X(r12) X(r13) X(r14) X(r15)
#define EACH_VECTOR(X) X(xmm0) X(xmm1) X(xmm2) X(xmm3) X(xmm4) X(xmm5) X(xmm6) X(xmm7) \
                       X(xmm8) X(xmm9) X(xmm10) X(xmm11) X(xmm12) X(xmm13) X(xmm14) X(xmm15)
#define ENTRY(r) in_##r,

EACH_GENERAL(GENERAL)
EACH_VECTOR(VECTOR)
HOLDER(in_rax, "", "")
HOLDER(in_rbp, "xchg %%rax, %%rbp", "xchg %%rax, %%rbp")
HOLDER(in_red_zone, "mov %%rax, -128(%%rsp)" CLEAR, "mov -128(%%rsp), %%rax")
HOLDER(in_upper_ymm, "vmovq %%rax, %%xmm9; vperm2f128 $8, %%ymm9, %%ymm9, %%ymm9" CLEAR,
       "vextractf128 $1, %%ymm9, %%xmm9; vmovq %%xmm9, %%rax; vzeroupper", "xmm9")
HOLDER(half_unboxed, "shl $16, %%rax", "shr $16, %%rax")

static tnr_function *const holders[] = {
    EACH_GENERAL(ENTRY) EACH_VECTOR(ENTRY) in_rax, in_rbp, in_red_zone, half_unboxed
};
/* clang-format on */

static void collect_while_held(tnr_function *holder)
{
    holding = collected = false;
    elsewhere(make_hidden);
    tnr_thread *thread = spawn(holder, NULL);
    spin_until(&holding);
    collect(TNR_COLLECT_COMPACT);
    collected = true;
    join(thread);
}

/* A fiber of higher priority preempts it, and collects. */
static void *collect_in_fiber(tnr_thread *self, void *unused)
{
    (void)self;
    collect(TNR_COLLECT_MINOR);
    collect(TNR_COLLECT_COMPACT);
    collected = true;
    return unused;
}

static void collect_while_suspended(tnr_function *holder)
{
    holding = collected = false;
    elsewhere(make_hidden);
    tnr_thread *fiber = spawn_fiber(holder, NULL);
    spin_until(&holding);
    join(spawn_with((tnr_fiber_options){.priority = 1}, collect_in_fiber, NULL));
    join(fiber);
}

static void start_poisoning(void)
{
    const tnr_value boxed = (tnr_value)0xfffc << 48;
    start_with((tnr_options){
        .workers = 1, .stress = UINT32_MAX, .tagging = tnr_nan_boxing(boxed, boxed, 48)});
}

static void try_each_register(__typeof__(collect_while_held) *check)
{
    start_poisoning();
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        check(holders[i]);
    if (__builtin_cpu_supports("avx"))
        check(in_upper_ymm);
}

TEST(any_register_of_a_stopped_thread_is_a_root)
{
    try_each_register(collect_while_held);
}

TEST(any_register_of_a_preempted_fiber_is_a_root)
{
    try_each_register(collect_while_suspended);
}

static void *collect_from_other_thread(void *unused)
{
    holding = true;
    spin_until(&collected);
    return unused;
}

static void block(void)
{
    tnr_call_blocking(tnr_self(), collect_from_other_thread, NULL);
}

static void collect_here(void)
{
    collect(TNR_COLLECT_COMPACT);
    holding = true;
}

static void yield(void)
{
    for (holding = true; !collected;)
        tnr_yield(tnr_self());
}

static void (*volatile callee)(void);

#define ACROSS_CALL(r)                                              \
    static void *across_call_in_##r(tnr_thread *self, void *unused) \
    {                                                               \
        (void)self;                                                 \
        register uintptr_t address __asm__(#r) = hidden;            \
        __asm__ volatile("not %0" : "+r"(address));                 \
        callee();                                                   \
        __asm__ volatile("" : "+r"(address));                       \
        require(is_list((node *)address, 3));                       \
        return unused;                                              \
    }

/* clang-format off */
ACROSS_CALL(rbx) ACROSS_CALL(r12) ACROSS_CALL(r13) ACROSS_CALL(r14) ACROSS_CALL(r15)

static tnr_function *const callers[] = {
    across_call_in_rbx, across_call_in_r12, across_call_in_r13, across_call_in_r14, across_call_in_r15
};
/* clang-format on */

TEST(a_callee_saved_register_is_a_root_while_blocking_or_collecting)
{
    start_poisoning();
    for (size_t i = 0; i < 2 * COUNT_OF(callers); i++) {
        callee = i % 2 ? block : collect_here;
        collect_while_held(callers[i / 2]);
    }
}

TEST(a_callee_saved_register_is_a_root_across_a_switch)
{
    start_poisoning();
    callee = yield;
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        collect_while_suspended(callers[i]);
}

RUN_TESTS(WITH_OPTIONS(any_register_of_a_preempted_fiber_is_a_root),
          WITH_OPTIONS(a_callee_saved_register_is_a_root_across_a_switch),
          WITH_OPTIONS(any_register_of_a_stopped_thread_is_a_root),
          WITH_OPTIONS(a_callee_saved_register_is_a_root_while_blocking_or_collecting))
