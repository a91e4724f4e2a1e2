/* The headers' macros, and fibers, work from C++. */
#include <cstdio>

#include <tenure/tenure.h>

namespace
{
struct pair {
    pair *next;
    tnr_value values[2];
};

struct tagged {
    void *tag;
};

void *rethrow_after_waiting(tnr_thread *self, void *own)
{
    try {
        try {
            throw tagged{own};
        } catch (const tagged &) {
            tnr_sleep_until(self, tnr_after(TNR_MILLISECOND));
            throw;
        }
    } catch (const tagged &caught) {
        return caught.tag;
    }
}

bool fibers_keep_their_exceptions(tnr_thread *self)
{
    tnr_thread *fibers[8];
    for (tnr_thread *&fiber : fibers)
        if (tnr_fiber_spawn(self, nullptr, rethrow_after_waiting, &fiber, &fiber) != TNR_OK)
            return false;
    for (tnr_thread *&fiber : fibers) {
        void *caught = nullptr;
        if (tnr_thread_join(self, fiber, TNR_FOREVER, &caught) != TNR_OK || caught != &fiber)
            return false;
    }
    return true;
}
} // namespace

int main()
{
    tnr_thread *self = nullptr;
    if (tnr_start(nullptr, &self) != TNR_OK)
        return 1;
    tnr_kind kind = TNR_KIND(pair, next, values);
    pair *first = TNR_NEW(self, kind, pair, nullptr, {0, 0});
    TNR_STORE(self, first->next, TNR_NEW(self, kind, pair, first, {0, 0}));
    TNR_STORE(self, TNR_AT(first->values, 1), reinterpret_cast<tnr_value>(tnr_alloc(self, kind)));
    bool whole = tnr_collect(self, TNR_COLLECT_COMPACT) == TNR_OK && tnr_verify(self) == TNR_OK &&
                 first->next->next == first && tnr_get_statistics().live_bytes == 3 * sizeof(pair);
    std::puts(tnr_error_message());
    return whole && fibers_keep_their_exceptions(self) && tnr_shutdown(self) == TNR_OK ? 0 : 1;
}
