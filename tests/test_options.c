/* Options, starting and shutting down. */
#include <signal.h>
#include <stdlib.h>

#include "support.h"

static void refuse(tnr_options options, const char *cause)
{
    tnr_thread *self;
    assert_fails(tnr_start(&options, &self), TNR_INVALID, cause);
    assert_null(tnr_self());
}

static void refuse_variable(const char *name, const char *value, const char *cause)
{
    setenv(name, value, true);
    refuse((tnr_options){0}, name);
    assert_error(TNR_INVALID, cause);
    unsetenv(name);
}

TEST(a_bad_option_is_named)
{
    refuse((tnr_options){.tracers = 1000}, "tracers is too large");
    refuse((tnr_options){.max_heap = 100}, "max_heap is too small");
    refuse((tnr_options){.max_heap = MB, .min_heap = 2 * MB}, "min_heap");
    refuse((tnr_options){.stop_signal = SIGKILL}, "cannot be the stop signal");
    refuse((tnr_options){.stop_signal = SIGSEGV}, "cannot be the stop signal");
    refuse((tnr_options){.tagging = tnr_low_tags(5, 2)}, "at most 4 bits");
    refuse((tnr_options){.tagging = tnr_low_tags(2, 1 << 4)}, "reference_tags");
    refuse((tnr_options){.tagging = tnr_nan_boxing(0xff, 1, 48)}, "overlaps");
    refuse_variable("TENURE_MAX_HEAP", "lots", "number of bytes");
    refuse_variable("TENURE_MAX_HEAP", "-1", "number of bytes");
    refuse_variable("TENURE_MAX_HEAP", "64X", "number of bytes");
    refuse_variable("TENURE_MAX_HEAP", "99999999999999999999T", "too large");
    refuse_variable("TENURE_STRESS", "1K", "whole number");
    refuse_variable("TENURE_VERIFY", "maybe", "1 or 0");
    refuse_variable("TENURE_STOP_SIGNAL", "SIGNOPE", "name or number");
    refuse_variable("TENURE_MAXHEAP", "1G", "did you mean TENURE_MAX_HEAP");
}

TEST(a_variable_overrides_the_struct_however_it_is_spelt)
{
    static const char *const spellings[] = {"2097152", "2M", "2m", "2 MB", " 2MiB\r", "2048k"};
    setenv("TENURE_ROOT", "/not/ours", true);
    setenv("TENURE_STRESS", "", true);
    setenv("TENURE_STOP_SIGNAL", "usr2", true);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        setenv("TENURE_MAX_HEAP", spellings[i], true);
        start_with((tnr_options){.max_heap = 100 * MB});
        assert_null(tnr_alloc_sized(main_thread, TNR_BYTES, 3 * MB));
        assert_error(TNR_NO_MEMORY, "max_heap allows 2097152");
        struct sigaction action;
        sigaction(SIGUSR2, NULL, &action);
        assert_true(action.sa_handler != SIG_DFL);
        shut_down(NULL);
    }
    unsetenv("TENURE_MAX_HEAP");
    unsetenv("TENURE_STOP_SIGNAL");
}

TEST(the_runtime_starts_once_at_a_time_and_gives_its_memory_back)
{
    assert_int_equal(TNR_KIND(node, next), 0);
    assert_error(TNR_WRONG_STATE, "tnr_start");
    size_t resident = 0;
    for (int round = 0; round < 30; round++) {
        start_with((tnr_options){0});
        tnr_thread *again;
        assert_fails(tnr_start(NULL, &again), TNR_WRONG_STATE, "already");
        assert_true(is_list(make_list(main_thread, MB), MB));
        shut_down(NULL);
        resident = round ? resident : resident_bytes();
    }
    assert_true(resident_bytes() < resident + 8 * MB);
}

RUN_TESTS(WITH_OPTIONS(a_bad_option_is_named),
          WITH_OPTIONS(a_variable_overrides_the_struct_however_it_is_spelt),
          WITH_OPTIONS(the_runtime_starts_once_at_a_time_and_gives_its_memory_back))
