/* Fibers on a kernel that has no guard regions, where each guard takes two mappings. */
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

enum {
    ADVICE_GUARD_INSTALL = 102
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_madvise(void *start, size_t size, int advice);
int __wrap_madvise(void *start, size_t size, int advice);

int __wrap_madvise(void *start, size_t size, int advice)
{
    if (advice != ADVICE_GUARD_INSTALL)
        return __real_madvise(start, size, advice);
    errno = EINVAL;
    return -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void *identity(tnr_thread *self, void *argument)
{
    (void)self;
    return argument;
}

/* They have ended, but keep their stacks until they are joined. */
TEST(spawning_fails_cleanly_before_the_mappings_run_out)
{
    static tnr_thread *fibers[100000];
    size_t count = 0;
    while (count < COUNT_OF(fibers) &&
           tnr_fiber_spawn(main_thread, NULL, identity, &fibers[count], &fibers[count]) == TNR_OK)
        count++;
    print_message("%zu fibers\n", count);
    if (count < COUNT_OF(fibers))
        assert_error(TNR_NO_MEMORY, "vm.max_map_count");
    assert_true(count > 20000);
    roots[0] = make_list(main_thread, 4000000);
    join(spawn(identity, NULL));
    for (size_t i = 0; i < count; i++)
        assert_ptr_equal(result_of(fibers[i]), &fibers[i]);
    assert_true(is_list(roots[0], 4000000));
    join(spawn_fiber(identity, NULL));
}

RUN_TESTS(WITH_RUNTIME(spawning_fails_cleanly_before_the_mappings_run_out))
