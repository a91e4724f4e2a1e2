/* From an address to its object, for clients. An address that the caller holds pins its object, so
 * the span cannot change under these. */
#include <tenure/weak.h>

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

static uint32_t mix(uint64_t bits)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    bits *= golden;
    return (uint32_t)((bits ^ bits >> 32) * golden >> 32);
}

/* An object that can move gets a number when it is first asked for one, and the collector carries
 * that along. */
uint32_t tnr_identity_hash(const void *object)
{
    static _Thread_local uint64_t count; /* the nursery's addresses come round again */
    cell_place cell = cell_at((uintptr_t)object);
    if (!cell.span)
        return mix((uintptr_t)object);
    uintptr_t start = (uintptr_t)cell_start(cell.span, cell.index);
    uint32_t *stored = &hashes_of(cell.span)[cell.index];
    uint32_t hash = cell.span->kind->moves ? __atomic_load_n(stored, __ATOMIC_SEQ_CST) : mix(start);
    if (!hash && cell.span->kind->moves) {
        uint32_t fresh = (uint32_t)max_size(1, mix(start ^ ++count << 32 ^ (uintptr_t)&count));
        if (!cell.span->has_hashes)
            __atomic_store_n(&cell.span->has_hashes, true, __ATOMIC_SEQ_CST);
        if (__atomic_compare_exchange_n(stored, &hash, fresh, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
            hash = fresh;
    }
    tnr_keep_alive(object);
    return hash;
}
