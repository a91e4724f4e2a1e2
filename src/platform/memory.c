#include "platform/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/numbers.h"
#include "platform/sanitizer.h"

enum {
    ADVICE_GUARD_INSTALL = 102, /* Linux 6.13 */
    ADVICE_GUARD_REMOVE = 103
};

size_t tnr_page_size(void)
{
    return (size_t)getpagesize();
}

static void *map(size_t size, int protection)
{
    void *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void *tnr_memory_map(size_t size)
{
    return unpoisoned(map(size, PROT_READ | PROT_WRITE), size);
}

void *tnr_memory_map_sparse(size_t size)
{
    void *start = map(size, PROT_READ | PROT_WRITE);
    if (start)
        madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

bool tnr_memory_renew_sparse(void *start, size_t size)
{
    if (mmap(start, size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != start)
        return false;
    madvise(start, size, MADV_NOHUGEPAGE);
    return true;
}

void *tnr_memory_grow(void *start, size_t size, size_t new_size)
{
    if (!start)
        return tnr_memory_map(new_size);
    void *moved = mremap(start, size, new_size, MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? NULL : unpoisoned(moved, new_size);
}

void *tnr_memory_reserve(size_t size, size_t alignment)
{
    char *mapping = map(size + alignment, PROT_NONE);
    if (!mapping)
        return NULL;
    size_t lead = round_up((uintptr_t)mapping, alignment) - (uintptr_t)mapping;
    tnr_memory_unmap(mapping, lead);
    size_t used = lead + round_up(size, tnr_page_size());
    tnr_memory_unmap(mapping + used, excess(size + alignment, used));
    return mapping + lead;
}

bool tnr_memory_commit(void *start, size_t size)
{
    return mprotect(start, size, PROT_READ | PROT_WRITE) == 0;
}

bool tnr_memory_allow_execution(void *start, size_t size)
{
    return mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
}

void tnr_memory_unmap(void *start, size_t size)
{
    if (start && size)
        munmap(start, size);
}

/* Returns how many bytes were given back, from `lead` on. The kernel refuses for locked memory. */
static size_t discard_pages(char *start, size_t size, size_t *lead)
{
    size_t page = tnr_page_size();
    *lead = min_size(size, round_up((uintptr_t)start, page) - (uintptr_t)start);
    size_t whole = (size - *lead) / page * page;
    return whole && madvise(start + *lead, whole, MADV_DONTNEED) == 0 ? whole : 0;
}

void tnr_memory_release(void *start, size_t size)
{
    size_t lead, whole = discard_pages(start, size, &lead);
    memset(start, 0, lead);
    memset((char *)start + lead + whole, 0, size - lead - whole);
}

void tnr_memory_discard(void *start, size_t size)
{
    size_t lead;
    discard_pages(start, size, &lead);
}

void tnr_memory_populate(void *start, size_t size)
{
    madvise(start, size, MADV_POPULATE_WRITE);
}

bool tnr_memory_mark_guard(void *start, size_t size)
{
    return madvise(start, size, ADVICE_GUARD_INSTALL) == 0;
}

bool tnr_memory_guard(void *start, size_t size)
{
    return tnr_memory_mark_guard(start, size) || mprotect(start, size, PROT_NONE) == 0;
}

void tnr_memory_unguard(void *start, size_t size)
{
    madvise(start, size, ADVICE_GUARD_REMOVE);
    mprotect(start, size, PROT_READ | PROT_WRITE);
}

bool tnr_memory_grow_stack(void *address)
{
    /* A write by the kernel gives an error where one of ours would fault. */
    return syscall(SYS_getcpu, address, NULL, NULL) == 0;
}

bool tnr_memory_is_mapped(const char *low, const char *high)
{
    uintptr_t start = (uintptr_t)low & -tnr_page_size();
    /* Not libc's msync, which may act on a cancellation. */
    return syscall(SYS_msync, start, (uintptr_t)high - start, MS_ASYNC) == 0;
}
