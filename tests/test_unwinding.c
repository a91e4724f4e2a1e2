/* Catch and throw, cleanups, conditions and bindings. */
#include <string.h>

#include "support.h"

static char trail[64];

static void note(char letter)
{
    trail[strlen(trail)] = letter;
}

static void expect_trail(const char *expected)
{
    assert_string_equal(trail, expected);
    memset(trail, 0, sizeof trail);
}

static void *throw_list(tnr_thread *self, void *unused)
{
    tnr_throw(self, TAG, make_list(self, 3));
    return unused;
}

static void note_and_collect(tnr_thread *self, void *letters)
{
    require(self->interrupts_disabled == 1);
    note(*(const char *)letters);
    collect(TNR_COLLECT_COMPACT);
}

/* A cleanup for each letter, and a catch of another tag for each dash. */
static void *nest(tnr_thread *self, void *letters)
{
    char *rest = (char *)letters + 1;
    if (!*rest)
        return throw_list(self, NULL);
    if (*rest == '-')
        tnr_catch(self, TAG + 1, nest, rest, NULL);
    else
        tnr_protect(self, nest, note_and_collect, rest, NULL);
    note('!');
    return NULL;
}

static void *identity(tnr_thread *self, void *argument)
{
    (void)self;
    return argument;
}

TEST(a_throw_runs_cleanups_from_the_inside_and_keeps_its_value)
{
    start_with((tnr_options){.stress = UINT32_MAX});
    void *result;
    char letters[] = " a-bc";
    assert_int_equal(tnr_catch(main_thread, TAG, nest, letters, &result), TNR_THROWN);
    assert_true(is_list(result, 3));
    expect_trail("cba");

    assert_ok(tnr_protect(main_thread, identity, note_and_collect, letters + 1, &result));
    assert_ptr_equal(result, letters + 1);
    expect_trail("a");
}

TEST(a_throw_with_no_catch_returns_and_undoes_nothing)
{
    char letters[] = " a";
    nest(main_thread, letters);
    assert_error(TNR_INVALID, "nothing catches");
    expect_trail("a!");
}

static void throw_elsewhere(tnr_thread *self, void *value)
{
    tnr_throw(self, TAG + 1, value);
}

static void *throw_through_thrower(tnr_thread *self, void *value)
{
    tnr_protect(self, throw_list, throw_elsewhere, value, NULL);
    return NULL;
}

static void *catch_second_tag(tnr_thread *self, void *value)
{
    void *result;
    require(tnr_catch(self, TAG + 1, throw_through_thrower, value, &result) == TNR_THROWN);
    return result;
}

TEST(a_cleanup_that_throws_replaces_the_exit)
{
    void *result;
    assert_ok(tnr_catch(main_thread, TAG, catch_second_tag, trail, &result));
    assert_ptr_equal(result, trail);
}

static tnr_variable variable;
static tnr_mutex outer_mutex, inner_mutex;

static void *change_everything_and_throw(tnr_thread *self, void *unused)
{
    tnr_bind(self, variable, 2);
    tnr_bind(self, variable, 3);
    assert_ok(tnr_mutex_lock(self, &inner_mutex, TNR_FOREVER));
    assert_ok(tnr_mutex_lock_recursive(self, &outer_mutex, TNR_FOREVER));
    assert_ok(tnr_library_enter(self, TNR_FOREVER));
    tnr_disable_interrupts(self);
    tnr_signal_mask(self, 5);
    tnr_set_float_modes((tnr_float_modes){TNR_FLOAT_OVERFLOW, TNR_ROUND_UP});
    return throw_list(self, unused);
}

TEST(unwinding_restores_the_threads_state)
{
    tnr_thread *self = main_thread;
    assert_ok(tnr_variable_new(self, TNR_VALUE, 0, &variable));
    tnr_bind(self, variable, 1);
    assert_ok(tnr_mutex_lock(self, &outer_mutex, TNR_FOREVER));
    assert_int_equal(tnr_catch(self, TAG, change_everything_and_throw, NULL, NULL), TNR_THROWN);
    assert_int_equal(tnr_variable_get(self, variable), 1);
    assert_false(tnr_mutex_is_held(self, &inner_mutex));
    assert_ok(tnr_mutex_unlock(self, &outer_mutex));
    assert_false(tnr_mutex_is_held(self, &outer_mutex));
    assert_fails(tnr_library_leave(self), TNR_WRONG_STATE, "not in");
    assert_true(!self->interrupts_disabled && !self->foreign_depth && !tnr_signal_mask(self, 0));
    assert_true(!tnr_get_float_modes().traps &&
                tnr_get_float_modes().rounding == TNR_ROUND_NEAREST);
}

/* Its letter says what it does: d declines, r resumes, and n raises another condition first. */
static tnr_verdict scripted_handler(tnr_thread *self, tnr_condition *condition, void *letter)
{
    char action = *(const char *)letter;
    note(action);
    require(tnr_variable_get(self, variable) == 7); /* nothing has been unwound */
    if (action == 'n')
        tnr_raise(self, &(tnr_condition){.type = TNR_FIRST_CLIENT_CONDITION + 1});
    condition->data++;
    return action == 'r' ? TNR_RESUME : TNR_DECLINE;
}

static void *nest_handlers(tnr_thread *self, void *letters)
{
    void *result = NULL;
    if (*(const char *)letters) {
        assert_ok(tnr_with_handler(self, scripted_handler, letters, nest_handlers,
                                   (char *)letters + 1, &result));
        return result;
    }
    tnr_bind(self, variable, 7);
    tnr_condition condition = {.type = TNR_FIRST_CLIENT_CONDITION, .message = "oops"};
    return tnr_raise(self, &condition) == TNR_OK ? (void *)condition.data : NULL;
}

TEST(handlers_run_from_the_inside_before_unwinding_and_may_resume)
{
    assert_ok(tnr_variable_new(main_thread, TNR_VALUE, 0, &variable));
    char resumes[] = "drnd", declines[] = "dd";
    assert_int_equal((uintptr_t)nest_handlers(main_thread, resumes), 3);
    expect_trail("dnrr");
    assert_int_equal(tnr_variable_get(main_thread, variable), 0);

    assert_null(nest_handlers(main_thread, declines));
    assert_error(TNR_UNHANDLED, "oops");
    expect_trail("dd");

    tnr_condition caught;
    assert_int_equal(tnr_try(main_thread, nest_handlers, declines, NULL, &caught), TNR_THROWN);
    assert_true(caught.type == TNR_FIRST_CLIENT_CONDITION && caught.data == 2);
    expect_trail("dd");
}

static void see_global(tnr_thread *self)
{
    require(!tnr_variable_is_bound(self, variable) && tnr_variable_get(self, variable) == 10);
    tnr_variable_set(self, variable, 20);
    tnr_bind(self, variable, 30);
}

TEST(a_binding_is_one_threads_own)
{
    tnr_thread *self = main_thread;
    assert_ok(tnr_variable_new(self, TNR_VALUE, 10, &variable));
    tnr_bound outer = tnr_bind(self, variable, 1);
    tnr_bound inner = tnr_bind(self, variable, 2);
    tnr_variable_set(self, variable, 3);
    elsewhere(see_global);
    assert_int_equal(tnr_variable_get(self, variable), 3);
    tnr_unbind(self, inner);
    assert_int_equal(tnr_variable_get(self, variable), 1);
    assert_fails(tnr_variable_free(self, variable), TNR_WRONG_STATE, "bound");
    tnr_bind(self, variable, 4);
    tnr_unbind(self, outer);
    tnr_unbind(self, inner);
    assert_int_equal(tnr_variable_get(self, variable), 20);
    assert_ok(tnr_variable_free(self, variable));
    assert_fails(tnr_variable_free(self, variable), TNR_INVALID, "free already");
}

enum {
    VARIABLES = 100000
};

static tnr_variable variables[VARIABLES];
static _Atomic long made;

static tnr_value tag_of(long i)
{
    return i % 2 ? 0 : 1;
}

static void *bind_as_they_come(tnr_thread *self, void *unused)
{
    for (long i = 0; i < VARIABLES; i++) {
        while (i >= made)
            make_garbage(self, KB);
        require(((node *)(tnr_variable_get(self, variables[i]) - tag_of(i)))->value == i);
        require(
            tnr_bind(self, variables[i], (tnr_value)new_node(self, NULL, -i) + tag_of(i)).binding);
    }
    uint64_t moved = tnr_get_statistics().moved_bytes;
    collect(TNR_COLLECT_COMPACT);
    require(tnr_get_statistics().moved_bytes > moved + (2 * VARIABLES - 100) * sizeof(node));
    for (long i = 0; i < VARIABLES; i++)
        require(((node *)(tnr_variable_get(self, variables[i]) - tag_of(i)))->value == -i);
    return unused;
}

TEST(values_of_100000_variables_made_while_threads_run_are_traced_and_moved)
{
    start_with((tnr_options){.tagging = tnr_low_tags(1, 1 << 1)});
    tnr_thread *first = spawn(bind_as_they_come, NULL), *second = spawn(bind_as_they_come, NULL);
    for (long i = 0; i < VARIABLES; i++) {
        assert_ok(tnr_variable_new(main_thread, tag_of(i) ? TNR_VALUE : TNR_POINTER,
                                   (tnr_value)new_node(main_thread, NULL, i) + tag_of(i),
                                   &variables[i]));
        made++;
    }
    join(first);
    join(second);
}

static void *bind_until_refused(tnr_thread *self, void *unused)
{
    size_t count = 0;
    while (tnr_bind(self, variable, count).binding)
        count++;
    assert_error(TNR_NO_MEMORY, "no room for another binding");
    require(count >= 170000 && tnr_variable_get(self, variable) == count - 1);
    return unused;
}

TEST(too_many_bindings_are_refused)
{
    assert_ok(tnr_variable_new(main_thread, TNR_VALUE, 5, &variable));
    assert_ok(tnr_catch(main_thread, TAG, bind_until_refused, NULL, NULL));
    assert_int_equal(tnr_variable_get(main_thread, variable), 5);
}

RUN_TESTS(WITH_OPTIONS(a_throw_runs_cleanups_from_the_inside_and_keeps_its_value),
          WITH_RUNTIME(a_throw_with_no_catch_returns_and_undoes_nothing),
          WITH_RUNTIME(a_cleanup_that_throws_replaces_the_exit),
          WITH_RUNTIME(unwinding_restores_the_threads_state),
          WITH_RUNTIME(handlers_run_from_the_inside_before_unwinding_and_may_resume),
          WITH_RUNTIME(a_binding_is_one_threads_own),
          WITH_OPTIONS(values_of_100000_variables_made_while_threads_run_are_traced_and_moved),
          WITH_RUNTIME(too_many_bindings_are_refused))
