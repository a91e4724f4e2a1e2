/* From an address to its object, for clients. An address that the caller holds pins its object, so
 * the span cannot change under these. */
#include "heap/kinds.h"
#include "heap/space.h"

tnr_kind tnr_kind_of(const void *address)
{
    cell_place cell = cell_at((uintptr_t)address);
    tnr_kind number = cell.span ? cell.span->kind->number : 0;
    tnr_keep_alive(address);
    return number;
}

void *tnr_object_start(const void *address)
{
    cell_place cell = cell_at((uintptr_t)address);
    void *start = cell.span ? cell_start(cell.span, cell.index) : NULL;
    __asm__ volatile("" : "+r"(start) : "r"(address));
    return start;
}

size_t tnr_object_size(const void *address)
{
    cell_place cell = cell_at((uintptr_t)address);
    size_t size = cell.span ? cell.span->cell_size : 0;
    tnr_keep_alive(address);
    return size;
}
