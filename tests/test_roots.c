/* Registered roots, handles, pins, bulk copies, and stacks in unusual places. */
#include <signal.h>
#include <stdlib.h>

#include "support.h"

enum {
    MANY = 20000
};

static size_t live_nodes(void)
{
    collect(TNR_COLLECT_COMPACT);
    return tnr_get_statistics().live_bytes / sizeof(node);
}

static node *slots[MANY];
static uintptr_t addresses[MANY];

static void add_each_slot(tnr_thread *self)
{
    for (long i = 0; i < MANY; i++) {
        slots[i] = NULL;
        assert_ok(
            tnr_add_roots(self, &slots[i], sizeof(node *), TNR_POINTER + (tnr_slot_type)(i % 3)));
        slots[i] = new_node(self, NULL, i);
        addresses[i] = disguise(slots[i]);
    }
}

static void check_and_remove_even_slots(tnr_thread *self)
{
    for (long i = 0; i < MANY; i++) {
        require(slots[i]->value == i);
        require((disguise(slots[i]) == addresses[i]) == (i % 3 == 2));
        if (i % 2 == 0)
            assert_ok(tnr_remove_roots(self, &slots[i]));
    }
}

TEST(exact_ranges_are_updated_and_ambiguous_ones_pin)
{
    elsewhere(add_each_slot);
    assert_int_equal(live_nodes(), MANY);
    elsewhere(check_and_remove_even_slots);
    assert_int_equal(live_nodes(), MANY / 2);
}

TEST(bad_roots_are_refused)
{
    tnr_thread *self = main_thread;
    assert_fails(tnr_add_roots(self, roots, 8, TNR_POINTER), TNR_INVALID, "already");
    assert_fails(tnr_add_roots(self, slots, 12, TNR_POINTER), TNR_INVALID, "aligned");
    assert_fails(tnr_add_roots(self, slots, 8, TNR_RAW), TNR_INVALID, "TNR_POINTER");
    assert_fails(tnr_add_roots(self, make_list(self, 1), 8, TNR_POINTER), TNR_INVALID, "heap");
    assert_fails(tnr_remove_roots(self, slots), TNR_INVALID, "no roots");
    assert_fails(tnr_add_roots(self, slots, 8, (tnr_slot_type)TNR_POINTERS), TNR_INVALID,
                 "TNR_POINTER");
    tnr_handle *handle = tnr_handle_new(self, NULL);
    assert_ok(tnr_handle_free(self, handle));
    assert_fails(tnr_handle_free(self, handle), TNR_INVALID, "free already");
    assert_fails(tnr_unpin(self, make_list(self, 1)), TNR_INVALID, "not pinned");
}

static void scan_stack(tnr_visitor *visitor, void *depth)
{
    for (size_t i = 0; i < *(size_t *)depth; i++)
        tnr_visit(visitor, &slots[i]);
}

static void push_three(tnr_thread *self)
{
    for (long i = 0; i < 3; i++)
        slots[i] = make_list(self, 10 + i);
}

static void check_two(tnr_thread *self)
{
    (void)self;
    require(is_list(slots[0], 10) && is_list(slots[1], 11));
}

TEST(a_scanner_decides_which_slots_are_roots)
{
    size_t depth = 2;
    elsewhere(push_three);
    assert_ok(tnr_add_root_scanner(main_thread, scan_stack, &depth));
    collect(TNR_COLLECT_MINOR);
    assert_int_equal(live_nodes(), 21);
    elsewhere(check_two);
    assert_ok(tnr_remove_root_scanner(main_thread, &depth));
    assert_int_equal(live_nodes(), 0);
}

static tnr_handle *handles[MANY];

static void make_handles(tnr_thread *self)
{
    for (long i = 0; i < MANY; i++)
        handles[i] = i % 2 ? tnr_handle_new(self, new_node(self, NULL, i))
                           : tnr_handle_new_value(self, (tnr_value)new_node(self, NULL, i) + 1);
}

static void check_and_renew_handles(tnr_thread *self)
{
    for (long i = 0; i < MANY; i++) {
        const node *n =
            i % 2 ? tnr_handle_get(handles[i]) : (node *)(tnr_handle_get_value(handles[i]) - 1);
        require(n->value == i);
        if (i % 1234 == 1)
            tnr_handle_set(self, handles[i], new_node(self, NULL, i));
    }
}

TEST(handles_follow_their_objects)
{
    start_with((tnr_options){.tagging = tnr_low_tags(1, 1 << 1), .verify = true});
    elsewhere(make_handles);
    for (int round = 0; round < 4; round++) {
        collect(round == 2 ? TNR_COLLECT_COMPACT : TNR_COLLECT_MINOR);
        elsewhere(check_and_renew_handles);
    }
    assert_int_equal(live_nodes(), MANY);
    for (long i = 0; i < MANY; i++)
        tnr_handle_free(main_thread, handles[i]);
    assert_int_equal(live_nodes(), 0);
    assert_ptr_equal(tnr_handle_new(main_thread, NULL), handles[MANY - 1]);
}

static void make_pinned(tnr_thread *self)
{
    for (long i = 0; i < MANY; i++) {
        node *n = new_node(self, NULL, i);
        assert_ok(tnr_pin(self, &n->value));
        addresses[i] = disguise(n);
    }
}

static void pin_again(tnr_thread *self)
{
    for (long i = 0; i < MANY; i += 2)
        assert_ok(tnr_pin(self, (node *)~addresses[i]));
}

static void check_and_unpin(tnr_thread *self)
{
    for (long i = 0; i < MANY; i++) {
        require(((node *)~addresses[i])->value == i);
        assert_ok(tnr_unpin(self, (node *)~addresses[i]));
    }
}

TEST(pins_are_counted)
{
    elsewhere(make_pinned);
    collect(TNR_COLLECT_MINOR);
    assert_int_equal(live_nodes(), MANY);
    elsewhere(pin_again);
    elsewhere(check_and_unpin);
    assert_int_equal(live_nodes(), MANY / 2);
}

static void shift_array(tnr_thread *self)
{
    node **array = (node **)roots[0];
    node **young = tnr_alloc_array(self, TNR_POINTERS, 0, MANY, sizeof(node *));
    for (long i = 0; i < MANY; i++)
        TNR_STORE(self, young[i], new_node(self, NULL, i));
    tnr_copy(self, array + 1, young, MANY * sizeof(node *));
    tnr_copy(self, array + 5001, array + 1, MANY * sizeof(node *));
    tnr_copy(self, array + 4000, array + 5001, MANY * sizeof(node *));
}

TEST(a_bulk_copy_may_overlap_and_is_remembered)
{
    node **array = tnr_alloc_array(main_thread, TNR_POINTERS, 0, 2 * (size_t)MANY, sizeof(node *));
    roots[0] = (node *)array;
    collect(TNR_COLLECT_MINOR);
    elsewhere(shift_array);
    assert_ok(tnr_verify(main_thread));
    collect(TNR_COLLECT_MINOR);
    for (long i = 0; i < MANY; i++)
        assert_int_equal(array[4000 + i]->value, i);
}

static atomic_bool holding, collected;

static NOINLINE void fill(tnr_thread *self, node **locals, long count)
{
    for (long i = 0; i < count; i++)
        locals[i] = make_list(self, i);
}

static void wait_in_handler(int signal)
{
    (void)signal;
    holding = true;
    spin_until(&collected);
}

/* Under AddressSanitizer the array is on a fake stack. */
static void *hold_locals(tnr_thread *self, void *in_handler)
{
    node *locals[20];
    fill(self, locals, COUNT_OF(locals));
    if (in_handler)
        raise(SIGUSR1);
    else
        wait_in_handler(0);
    for (long i = 0; i < (long)COUNT_OF(locals); i++)
        require(is_list(locals[i], i));
    return NULL;
}

static void collect_while_held(void *in_handler)
{
    start_with((tnr_options){.stress = UINT32_MAX});
    holding = collected = false;
    tnr_thread *thread = spawn(hold_locals, in_handler);
    spin_until(&holding);
    collect(TNR_COLLECT_COMPACT);
    collected = true;
    join(thread);
}

TEST(a_local_array_is_a_root)
{
    collect_while_held(NULL);
}

TEST(frames_under_a_handler_on_the_signal_stack_are_roots)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    collect_while_held(&holding);
}

static sigjmp_buf before_overflow;

static void wait_and_escape(int signal)
{
    wait_in_handler(signal);
    siglongjmp(before_overflow, 1);
}

static NOINLINE __attribute__((no_sanitize_address)) void recurse(volatile size_t depth)
{
    if (depth < SIZE_MAX)
        recurse(depth + 1);
    depth = 0;
}

static void *overflow_holding_list(tnr_thread *self, void *unused)
{
    node *volatile list = make_list(self, 5);
    if (!sigsetjmp(before_overflow, true))
        recurse(0);
    require(is_list(list, 5));
    return unused;
}

TEST(a_stack_that_has_overflowed_is_scanned_up_from_its_guard)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = wait_and_escape, .sa_flags = SA_ONSTACK},
              NULL);
    start_with((tnr_options){.stress = UINT32_MAX});
    holding = collected = false;
    tnr_thread *thread = spawn(overflow_holding_list, NULL);
    spin_until(&holding);
    collect(TNR_COLLECT_COMPACT);
    collected = true;
    join(thread);
}

RUN_TESTS(WITH_OPTIONS(a_stack_that_has_overflowed_is_scanned_up_from_its_guard),
          WITH_RUNTIME(exact_ranges_are_updated_and_ambiguous_ones_pin),
          WITH_RUNTIME(bad_roots_are_refused),
          WITH_RUNTIME(a_scanner_decides_which_slots_are_roots),
          WITH_OPTIONS(handles_follow_their_objects), WITH_RUNTIME(pins_are_counted),
          WITH_RUNTIME(a_bulk_copy_may_overlap_and_is_remembered),
          WITH_OPTIONS(a_local_array_is_a_root),
          WITH_OPTIONS(frames_under_a_handler_on_the_signal_stack_are_roots))
