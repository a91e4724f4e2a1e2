// Debian's libgccpp, whose operator new makes uncollectable objects, on top of our libgc.
#include <vector>

#include <gc/gc_cpp.h>

static int destroyed;

struct resource : gc_cleanup {
    ~resource() override
    {
        destroyed++;
    }
};

int main()
{
    GC_INIT();
    std::vector<resource *> kept;
    for (int i = 0; i < 100000; i++) {
        auto *made = new resource;
        if (i % 2)
            kept.push_back(made);
    }
    GC_gcollect();
    return destroyed > 45000 && destroyed <= 50000 ? 0 : 1;
}
