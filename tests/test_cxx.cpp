/* The headers' macros work from C++. */
#include <cstdio>

#include <tenure/tenure.h>

namespace
{
struct pair {
    pair *next;
    tnr_value values[2];
};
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
    return whole && tnr_shutdown(self) == TNR_OK ? 0 : 1;
}
