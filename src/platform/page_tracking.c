#include "platform/page_tracking.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/memory.h"
#include "platform/numbers.h"

/* The kernel's interface, which is newer than the headers that we build with. */
enum {
    FEATURE_PROTECT_UNPOPULATED = 1 << 13,
    FEATURE_PROTECT_ASYNCHRONOUSLY = 1 << 15,
    SCAN_FAILS_IF_UNTRACKED = 1 << 1,
    CATEGORY_WRITTEN = 1 << 1
};

enum {
    LOWEST_NUMBER = 60 /* of a descriptor; the kernel's first table has 64 */
};

typedef struct {
    uint64_t start, end, categories;
} scanned_region;

typedef struct {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, required, any_of, returned;
} scan_request;

#define SCAN_PAGES _IOWR('f', 16, scan_request)

/* A client may close a descriptor and get the same number for a file of its own. */
typedef struct {
    int number;
    bool open;
    struct stat identity;
} descriptor;

static descriptor faults, page_map;

static bool adopt(descriptor *d, int number)
{
    /* A program may expect the lowest numbers for itself, above all those of a closed stdin. */
    d->number = number < 0 ? number : fcntl(number, F_DUPFD_CLOEXEC, LOWEST_NUMBER);
    if (number >= 0)
        syscall(SYS_close, number);
    return d->open = d->number >= 0 && fstat(d->number, &d->identity) == 0;
}

static bool is_still_ours(const descriptor *d)
{
    struct stat now;
    return d->open && fstat(d->number, &now) == 0 && now.st_dev == d->identity.st_dev &&
           now.st_ino == d->identity.st_ino;
}

static void give_up(descriptor *d)
{
    if (is_still_ours(d))
        syscall(SYS_close, d->number); /* libc's open and close may act on a cancellation */
    d->open = false;
}

void tnr_tracking_close(void)
{
    give_up(&faults);
    give_up(&page_map);
}

bool tnr_tracking_open(memory_range range)
{
    struct uffdio_api api = {UFFD_API, .features = FEATURE_PROTECT_UNPOPULATED |
                                                   FEATURE_PROTECT_ASYNCHRONOUSLY};
    struct uffdio_register registration = {{(uintptr_t)range.low, (size_t)(range.high - range.low)},
                                           .mode = UFFDIO_REGISTER_MODE_WP};
    bool tracking =
        adopt(&faults, (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY)) &&
        ioctl(faults.number, UFFDIO_API, &api) == 0 &&
        ioctl(faults.number, UFFDIO_REGISTER, &registration) == 0 &&
        adopt(&page_map,
              (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
    if (!tracking)
        tnr_tracking_close();
    return tracking;
}

bool tnr_tracking_scan(memory_range range, void (*written)(memory_range))
{
    static scanned_region regions[1024];
    scan_request request = {.size = sizeof request,
                            .flags = SCAN_FAILS_IF_UNTRACKED,
                            .walk_end = (uintptr_t)range.low,
                            .end = (uintptr_t)range.high,
                            .regions = (uintptr_t)regions,
                            .region_count = COUNT_OF(regions),
                            .required = CATEGORY_WRITTEN,
                            .returned = CATEGORY_WRITTEN};
    if (!is_still_ours(&faults) || !is_still_ours(&page_map))
        return false;
    while ((request.start = request.walk_end) < request.end) {
        int count = ioctl(page_map.number, SCAN_PAGES, &request);
        if (count < 0)
            return false;
        for (const scanned_region *r = regions; r < regions + count; r++)
            written((memory_range){(char *)(uintptr_t)r->start, (char *)(uintptr_t)r->end});
    }
    return true;
}

void tnr_tracking_protect(memory_range range, bool on)
{
    /* Where a page is larger than what is asked for, it stays written, which is safe. */
    uintptr_t low = round_up((uintptr_t)range.low, tnr_page_size());
    uintptr_t high = (uintptr_t)range.high & -tnr_page_size();
    if (faults.open && low < high)
        ioctl(
            faults.number, UFFDIO_WRITEPROTECT,
            &(struct uffdio_writeprotect){{low, high - low}, on ? UFFDIO_WRITEPROTECT_MODE_WP : 0});
}
