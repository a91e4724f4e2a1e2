/* The time for each frame of a deep stack of 16 functions in a random order: that which it adds to
 * a minor collection, or that of _Unwind_Backtrace. */
#include <stdio.h>
#include <string.h>
#include <unwind.h>

#include <tenure/exact.h>
#include <tenure/tenure.h>

enum {
    DEPTH = 10000,
    ROUNDS = 300
};

typedef uint64_t level(tnr_thread *self, void *held, uint64_t depth);
static level *const levels[16];
static bool unwinds;

static _Unwind_Reason_Code go_on(struct _Unwind_Context *context, void *unused)
{
    (void)context, (void)unused;
    return _URC_NO_REASON;
}

static __attribute__((noinline)) uint64_t time_walks(tnr_thread *self)
{
    tnr_collect(self, TNR_COLLECT_MINOR);
    uint64_t begun = tnr_now(), paused = tnr_get_statistics().total_pause_ns;
    for (int i = 0; i < ROUNDS; i++)
        if (unwinds)
            _Unwind_Backtrace(go_on, NULL);
        else
            tnr_collect(self, TNR_COLLECT_MINOR);
    return unwinds ? tnr_now() - begun : tnr_get_statistics().total_pause_ns - paused;
}

#define LEVEL(index, name)                                                 \
    static uint64_t name(tnr_thread *self, void *held, uint64_t depth)     \
    {                                                                      \
        uint64_t time;                                                     \
        if (depth)                                                         \
            TNR_CALL(time, levels[depth * depth * 2654435761U >> 20 & 15], \
                     (self, held, depth - 1), held);                       \
        else                                                               \
            TNR_CALL(time, time_walks, (self), held);                      \
        return time + (held ? 0U : (index));                               \
    }
/* clang-format off */
LEVEL(0, a) LEVEL(1, b) LEVEL(2, c) LEVEL(3, d) LEVEL(4, e) LEVEL(5, f) LEVEL(6, g) LEVEL(7, h)
LEVEL(8, i) LEVEL(9, j) LEVEL(10, k) LEVEL(11, l) LEVEL(12, m) LEVEL(13, n) LEVEL(14, o) LEVEL(15, p)
static level *const levels[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p};
/* clang-format on */

int main(int argc, char **argv)
{
    unwinds = argc > 1 && strcmp(argv[1], "libgcc") == 0;
    tnr_thread *self;
    if (tnr_start(NULL, &self) != TNR_OK || tnr_use_stack_maps(self) != TNR_OK)
        return 1;
    void *held = tnr_alloc_sized(self, TNR_BYTES, 8);
    uint64_t deep, shallow;
    TNR_CALL(shallow, a, (self, held, 0), held);
    TNR_CALL(deep, a, (self, held, DEPTH));
    printf("ns %.2f\n", (double)(deep - shallow) / DEPTH / ROUNDS);
    return 0;
}
