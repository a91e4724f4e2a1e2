/* Exact frames among every other sort. Freed cells are poisoned, so a reference that is missed
 * reads wrongly. It is also built with TNR_ROOT_STACK, and by matrix.py with many compilers and
 * flags. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <tenure/exact.h>

#include "support.h"

enum {
    DEPTH = 100,
    STRAGGLERS = 8, /* that the runtime's frames, or stale words in them, may pin */
    VALUE_TAG = 3
};

/* A sanitizer takes the address of most locals, and the root stack leaves frames conservative. */
#ifdef TNR_ROOT_STACK
#define IS_EXACT false
#else
#define IS_EXACT (!is_under_sanitizer())
#endif

static void start(size_t stress)
{
    start_with((tnr_options){.workers = 1,
                             .stress = stress,
                             .verify = true,
                             .tagging = tnr_low_tags(2, 1 << VALUE_TAG)});
    assert_ok(tnr_use_stack_maps(main_thread));
}

static int start_poisoning(void **state)
{
    (void)state;
    start(UINT32_MAX);
    return 0;
}

#define POISONING(test) cmocka_unit_test_setup_teardown(test, start_poisoning, shut_down)

static NOINLINE node *make_node(long value)
{
    return new_node(tnr_self(), NULL, value);
}

static void move_everything(void)
{
    collect(TNR_COLLECT_COMPACT);
}

static NOINLINE void wipe_stack(void)
{
    volatile char below[8 * KB] = {0};
    (void)below;
}

static void (*at_the_bottom)(void);

/* Each level holds a node that nothing else does. Returns how many of them moved. */
static long descend(long depth)
{
    node *own;
    long moved = 0;
    TNR_MAKE(own, tnr_self(), node_kind, node, (.value = depth));
    volatile uintptr_t before = disguise(own);
    if (depth)
        TNR_CALL(moved, descend, (depth - 1), own);
    else
        TNR_CALL_VOID(at_the_bottom, (), own);
    require(own->value == depth);
    return moved + (disguise(own) != before);
}

static void *expect_moves(tnr_thread *self, void *unused)
{
    (void)self;
    long moved = descend(DEPTH);
    require(moved >= DEPTH - STRAGGLERS || !IS_EXACT);
    return unused;
}

static void expect_moves_under(void (*function)(void))
{
    at_the_bottom = function;
    expect_moves(tnr_self(), NULL);
}

TEST(objects_that_only_exact_frames_hold_move)
{
    expect_moves_under(move_everything);
    tnr_statistics statistics = tnr_get_statistics();
    assert_true(!IS_EXACT ||
                (statistics.exact_frames > DEPTH && statistics.conservative_frames > 0));
    assert_int_equal(statistics.unreadable_stacks, 0);
}

TEST(without_the_library_they_stay_and_are_right)
{
    at_the_bottom = move_everything;
    assert_ok(tnr_set_frame_source(main_thread, NULL));
    descend(DEPTH);
    assert_int_equal(tnr_get_statistics().exact_frames, 0);
}

static void make_enough_garbage(void)
{
    make_garbage(tnr_self(), 40 * MB);
}

TEST(routine_collections_learn_the_frames_as_they_go)
{
    start(0);
    at_the_bottom = make_enough_garbage;
    descend(DEPTH);
    assert_true(!IS_EXACT || tnr_get_statistics().exact_frames > DEPTH);
    assert_true(tnr_get_statistics().unreadable_stacks <= 2);
}

#define EIGHT(p) p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7
#define CHECK_NODE(unused, index, name) require((name)->value == (index));

static long hold_many(void)
{
    node *a0, *a1, *a2, *a3, *a4, *a5, *a6, *a7, *b0, *b1, *b2, *b3, *b4, *b5, *b6, *b7;
    tnr_value tagged, number = 0x1234;
    long *inside;
#define MAKE_NODE(unused, index, name) (name) = make_node(index);
    TNR_EACH_(MAKE_NODE, , EIGHT(a), EIGHT(b))
    tagged = (tnr_value)make_node(50) + VALUE_TAG;
    inside = &make_node(60)->value;
    static uintptr_t before[16];
#define NOTE_PLACE(unused, index, name) before[index] = disguise(name);
    TNR_EACH_(NOTE_PLACE, , EIGHT(a), EIGHT(b))
    TNR_CALL_VOID(move_everything, (), EIGHT(a), EIGHT(b), tagged, number, inside);
    TNR_EACH_(CHECK_NODE, , EIGHT(a), EIGHT(b))
    require(((node *)(tagged - VALUE_TAG))->value == 50 && *inside == 60 && number == 0x1234);
#define HAS_MOVED(unused, index, name) +(disguise(name) != before[index])
    return TNR_EACH_(HAS_MOVED, , EIGHT(a), EIGHT(b));
}

TEST(a_frame_may_have_more_references_than_registers_and_of_any_type)
{
    assert_true(hold_many() >= (IS_EXACT ? 16 - STRAGGLERS : 0));
}

static tnr_weak **weak_references;

static long drop_at_each_level(long depth)
{
    node *dead;
    long broken = 0;
    TNR_MAKE(dead, main_thread, node_kind, node, (.value = depth));
    tnr_weak *weak;
    TNR_CALL(weak, tnr_weak_new, (main_thread, dead), dead);
    TNR_STORE(main_thread, weak_references[depth], weak);
    volatile uintptr_t still_in_the_frame = (uintptr_t)dead;
    if (depth)
        TNR_CALL(broken, drop_at_each_level, (depth - 1));
    else
        TNR_CALL_VOID(move_everything, ());
    (void)still_in_the_frame;
    return broken + tnr_weak_is_broken(weak_references[depth]);
}

TEST(a_dead_reference_keeps_nothing_alive)
{
    weak_references = tnr_alloc_array(main_thread, TNR_POINTERS, 0, DEPTH + 1, sizeof(void *));
    roots[0] = (node *)weak_references;
    assert_true(drop_at_each_level(DEPTH) >= (IS_EXACT ? DEPTH - STRAGGLERS : 0));
}

static inline long would_be_inlined(void)
{
    node *own = make_node(1);
    TNR_CALL_VOID(move_everything, (), own);
    return own->value;
}

static __attribute__((unused)) long is_never_called(void)
{
    TNR_CALL_VOID(move_everything, ());
    return 0;
}

static NOINLINE long hold_without_marks(void)
{
    node *a = make_node(10), *b = make_node(100);
    wipe_stack();
    return would_be_inlined() + a->value + b->value;
}

TEST(an_unmarked_caller_keeps_a_frame_of_its_own)
{
    assert_int_equal(hold_without_marks(), 111);
}

static int compare_after_collecting(const void *a, const void *b)
{
    node *own = make_node(7);
    move_everything();
    require(own->value == 7);
    return *(const int *)a - *(const int *)b;
}

static void sort(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare_after_collecting);
}

TEST(the_walk_goes_through_unmarked_code_and_libc)
{
    expect_moves_under(sort);
}

typedef struct {
    long before[3];
    node *held;
} parcel;

static NOINLINE long use_late(long a, long b, long c, long d, long e, long f,
                              node *volatile on_stack, volatile parcel p)
{
    move_everything();
    return a + b + c + d + e + f + on_stack->value + p.held->value;
}

static NOINLINE long use_seventh_late(long a, long b, long c, long d, long e, long f, node *seventh)
{
    move_everything();
    return a + b + c + d + e + f + seventh->value;
}

static long pass_seventh(void)
{
    long sum;
    node *argument = make_node(100);
    TNR_CALL(sum, use_seventh_late, (1, 1, 1, 1, 1, 1, argument));
    return sum;
}

static long pass_struct(void)
{
    long sum;
    node *argument = make_node(100);
    parcel p = {.held = make_node(10)};
    TNR_CALL(sum, use_late, (1, 1, 1, 1, 1, 1, argument, p));
    return sum;
}

static NOINLINE long sum_late(node **nodes, size_t count)
{
    move_everything();
    return nodes[0]->value + nodes[count - 1]->value;
}

static long pass_array(size_t count)
{
    long sum;
    node *nodes[count], *listed = make_node(5);
    TNR_EXPOSE(nodes);
    for (size_t i = 0; i < count; i++)
        TNR_CALL(nodes[i], make_node, (20), listed);
    TNR_CALL(sum, sum_late, (nodes, count), listed);
    return sum + listed->value;
}

static long fill_small_array(void)
{
    node *nodes[4] = {0};
    TNR_EXPOSE(nodes);
    for (size_t i = 0; i < 4; i++)
        TNR_CALL(nodes[i], make_node, (1));
    TNR_CALL_VOID(move_everything, ());
    return nodes[0]->value + nodes[1]->value + nodes[2]->value + nodes[3]->value;
}

static long run_threaded_code(const char *code)
{
    static const void *const steps[] = {&&stop, &&make, &&move};
    node *list = NULL;
    goto *steps[*code++ - '0'];
make:
    TNR_MAKE(list, main_thread, node_kind, node, (list, list ? list->value + 1 : 0), list);
    goto *steps[*code++ - '0'];
move:
    TNR_CALL_VOID(move_everything, (), list);
    goto *steps[*code++ - '0'];
stop:
    return is_list(list, 3);
}

TEST(a_function_may_have_computed_gotos)
{
    assert_true(run_threaded_code("1211220"));
}

typedef union {
    node *held;
    long double number;
} aligned_value;

static NOINLINE long use_aligned(aligned_value value)
{
    move_everything();
    return ((volatile aligned_value *)&value)->held->value;
}

static long pass_aligned(void)
{
    long result;
    aligned_value value = {.held = make_node(7)};
    TNR_CALL(result, use_aligned, (value));
    return result;
}

static node *volatile parked;
static volatile int noise;

static NOINLINE __attribute__((cold)) void unpark(node **place)
{
    *(node **)tnr_opaque(place) = parked;
    parked = NULL;
}

/* Only a table of jumps leads to the part that takes the local's address. */
static long fill_in_a_cold_case(int choice)
{
    node *held[1] = {0};
    switch (choice) {
    case 0:
        noise = 3;
        break;
    case 1:
        noise += 5;
        break;
    case 2:
        noise ^= 9;
        break;
    case 3:
        noise *= 7;
        break;
    case 4:
        noise -= 77;
        break;
    case 5:
        unpark(held);
        break;
    default:
        noise |= 64;
    }
    TNR_CALL_VOID(move_everything, ());
    return held[0] ? held[0]->value : 0;
}

TEST(a_cold_case_counts_as_part_of_its_function)
{
    long value;
    node *made;
    TNR_CALL(made, make_node, (7));
    parked = made;
    wipe_stack();
    noise = 5;
    TNR_CALL(value, fill_in_a_cold_case, (noise));
    assert_int_equal(value, 7);
}

TEST(arguments_on_the_stack_and_exposed_arrays_need_no_listing)
{
    assert_int_equal(pass_seventh(), 106);
    wipe_stack();
    assert_int_equal(pass_struct(), 116);
    wipe_stack();
    assert_int_equal(pass_aligned(), 7);
    assert_int_equal(pass_array(3), 45);
    assert_int_equal(fill_small_array(), 4);
}

static jmp_buf escape;

/* It saves every register, so that the frames above have theirs updated here. */
static NOINLINE void collect_and_jump(void)
{
    __builtin_unwind_init();
    move_everything();
    longjmp(escape, 1);
}

static NOINLINE void jump_back(void)
{
    if (!setjmp(escape))
        collect_and_jump();
}

static long hold_in_registers(void)
{
    node *a = make_node(1), *b = make_node(2), *c = make_node(3), *d = make_node(4),
         *e = make_node(5);
    TNR_CALL_VOID(jump_back, (), a, b, c, d, e);
    return a->value + b->value + c->value + d->value + e->value;
}

TEST(setjmp_does_not_bring_back_a_reference_from_before_a_move)
{
    assert_int_equal(hold_in_registers(), 15);
    expect_moves_under(jump_back);
}

static void *move_and_throw(tnr_thread *self, void *unused)
{
    node *own = make_node(1);
    TNR_CALL_VOID(move_everything, (), own);
    TNR_CALL_VOID(tnr_throw, (self, TAG, own), own);
    return unused;
}

static void catch_a_throw(void)
{
    void *thrown;
    size_t roots_before = tnr_root_count();
    require(tnr_catch(tnr_self(), TAG, move_and_throw, NULL, &thrown) == TNR_THROWN);
    require(((node *)thrown)->value == 1 && tnr_root_count() == roots_before);
}

TEST(unwinding_leaves_the_frames_above_it_updated)
{
    expect_moves_under(catch_a_throw);
}

static atomic_bool waiting, released;

static void spin(void)
{
    for (waiting = true; !released;)
        continue;
}

static void yield(void)
{
    for (waiting = true; !released;)
        tnr_yield(tnr_self());
}

static void *spin_blocked(void *unused)
{
    spin();
    return unused;
}

static void block(void)
{
    tnr_call_blocking(tnr_self(), spin_blocked, NULL);
}

static void spin_in_handler(int signal)
{
    (void)signal;
    spin();
}

static void raise_signal(void)
{
    raise(SIGUSR1);
}

static void move_in_interrupt(tnr_thread *self, void *unused)
{
    (void)self, (void)unused;
    move_everything();
    released = true;
}

static void *move_from_fiber(tnr_thread *self, void *unused)
{
    move_in_interrupt(self, unused);
    return unused;
}

static tnr_thread *start_waiter(tnr_thread *(*start_it)(tnr_function *, void *), void (*wait)(void))
{
    waiting = released = false;
    at_the_bottom = wait;
    tnr_thread *waiter = start_it(expect_moves, NULL);
    spin_until(&waiting);
    return waiter;
}

TEST(a_thread_may_be_stopped_anywhere_or_be_in_a_handler)
{
    void (*const waits[])(void) = {spin, block, raise_signal, raise_signal};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        sigaction(
            SIGUSR1,
            &(struct sigaction){.sa_handler = spin_in_handler, .sa_flags = i == 3 ? SA_ONSTACK : 0},
            NULL);
        tnr_thread *thread = start_waiter(spawn, waits[i]);
        /* The first finds out where the handler's frames lead. */
        assert_ok(tnr_verify(main_thread));
        collect(TNR_COLLECT_MINOR);
        move_in_interrupt(main_thread, NULL);
        join(thread);
    }
    tnr_thread *thread = start_waiter(spawn, spin);
    send_interrupt(thread, move_in_interrupt, NULL);
    join(thread);
}

TEST(a_fiber_may_have_yielded_or_been_preempted)
{
    for (int preempted = 0; preempted < 2; preempted++) {
        tnr_thread *fiber = start_waiter(spawn_fiber, preempted ? spin : yield);
        join(spawn_with((tnr_fiber_options){.priority = 1}, move_from_fiber, NULL));
        join(fiber);
    }
}

static volatile uintptr_t hidden;

static void make_two_roots(tnr_thread *self)
{
    roots[0] = new_node(self, NULL, 1);
    roots[1] = new_node(self, NULL, 2);
    hidden = disguise(roots[1]);
}

static NOINLINE void spin_below_saved_registers(void)
{
    __builtin_unwind_init();
    long moved;
    TNR_CALL(moved, descend, (20));
    require(moved >= 0); /* a branch, or clang's stack protector comes before the marks */
}

static void *call_plugin(tnr_thread *self, void *function)
{
    (void)self;
    uintptr_t (*hold)(void *, uintptr_t, void (*)(void), void **) = (__typeof__(hold))function;
    static void *moved;
    uintptr_t number;
    TNR_CALL(number, hold, (roots[0], ~hidden, spin_below_saved_registers, &moved));
    require(number == ~hidden && moved == roots[0] && roots[0]->value == 1);
    return NULL;
}

/* The number looks like a reference, so a map that was out of date would change it. */
static void use_plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    require(library);
    at_the_bottom = spin;
    elsewhere(make_two_roots);
    waiting = released = false;
    tnr_thread *caller = spawn(call_plugin, dlsym(library, "hold"));
    spin_until(&waiting);
    uint64_t exact_before = tnr_get_statistics().exact_frames;
    move_in_interrupt(main_thread, NULL);
    join(caller);
    require(tnr_get_statistics().exact_frames >= exact_before + 24 || !IS_EXACT);
    require(dlclose(library) == 0);
}

TEST(a_library_may_be_replaced_by_another_at_the_same_address)
{
    for (int i = 0; i < 6; i++)
        use_plugin(i % 2 ? "./libexact_plugin_2.so" : "./libexact_plugin_1.so");
}

static int spin_in_loader(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    spin();
    return 1;
}

static void *hold_loader(tnr_thread *self, void *unused)
{
    (void)self;
    dl_iterate_phdr(spin_in_loader, NULL);
    return unused;
}

static void move_in_child(void)
{
    expect_moves_under(move_everything);
}

TEST(a_child_learns_its_frames_though_the_loader_was_locked_at_the_fork)
{
    char output[1000];
    waiting = released = false;
    tnr_thread *holder = spawn(hold_loader, NULL);
    spin_until(&waiting);
    int status = run_in_child(move_in_child, output, sizeof output);
    released = true;
    join(holder);
    assert_int_equal(status, 0);
}

static long forget_to_list(long depth)
{
    node *forgotten;
    long sum = 0;
    TNR_MAKE(forgotten, main_thread, node_kind, node, (.value = 1));
    forgotten = tnr_opaque(forgotten);
    if (depth)
        TNR_CALL(sum, forget_to_list, (depth - 1));
    TNR_CALL_VOID(make_node, (0), forgotten);
    return sum + forgotten->value;
}

static void make_the_mistake(void)
{
    forget_to_list(DEPTH);
}

TEST(stress_mode_catches_a_reference_that_was_left_off_a_list)
{
    start(1);
    char output[1000];
    signal(SIGABRT, SIG_DFL);
    int status = run_in_child(make_the_mistake, output, sizeof output);
    /* In a frame that is not exact, the mistake is harmless. */
    assert_true((status == -SIGABRT && strstr(output, "may not have listed")) ||
                (status == 0 && !IS_EXACT));
}

RUN_TESTS(POISONING(objects_that_only_exact_frames_hold_move),
          POISONING(without_the_library_they_stay_and_are_right),
          WITH_OPTIONS(routine_collections_learn_the_frames_as_they_go),
          POISONING(a_frame_may_have_more_references_than_registers_and_of_any_type),
          POISONING(a_dead_reference_keeps_nothing_alive),
          POISONING(an_unmarked_caller_keeps_a_frame_of_its_own),
          POISONING(a_function_may_have_computed_gotos),
          POISONING(a_cold_case_counts_as_part_of_its_function),
          POISONING(a_child_learns_its_frames_though_the_loader_was_locked_at_the_fork),
          POISONING(the_walk_goes_through_unmarked_code_and_libc),
          POISONING(arguments_on_the_stack_and_exposed_arrays_need_no_listing),
          POISONING(setjmp_does_not_bring_back_a_reference_from_before_a_move),
          POISONING(unwinding_leaves_the_frames_above_it_updated),
          POISONING(a_thread_may_be_stopped_anywhere_or_be_in_a_handler),
          POISONING(a_fiber_may_have_yielded_or_been_preempted),
          POISONING(a_library_may_be_replaced_by_another_at_the_same_address),
          WITH_OPTIONS(stress_mode_catches_a_reference_that_was_left_off_a_list))
