/* The heap's address range, cut into blocks, and the tables beside it.
 *
 * A span is one or more blocks in a row that hold cells of one kind and size. A large object is a
 * span with one cell. Each cell has a mark byte, and between collections that says free, old or
 * quarantined.
 *
 * A cell is an object only if it is old, or lies below its span's frontier: an allocator goes
 * through a span in address order, so it has handed out every free cell before its cursor. Whatever
 * finds cells other than by following an exact reference must ask is_object, or it would revive
 * dead ones.
 */
#pragma once

#include <stdbool.h>

#include <tenure/barrier.h>
#include <tenure/status.h>

#include "platform/numbers.h"

enum {
    BLOCK_SHIFT = 15,
    BLOCK_SIZE = 1 << BLOCK_SHIFT,
    MIN_CELL_SIZE = 16,
    MARKS_PER_BLOCK = BLOCK_SIZE / MIN_CELL_SIZE,
    CARD_SIZE = 1 << TNR_CARD_SHIFT,
    CARDS_PER_BLOCK = BLOCK_SIZE / CARD_SIZE,
    RECIPROCAL_SHIFT = 40 /* exact while an offset times a cell size is below 2^40 */
};

/* Bits of a mark byte. */
enum {
    OLD = 1,
    MARKED = 2,    /* reached in this collection, or, with OLD, by the concurrent mark */
    FORWARDED = 4, /* moved: its first word is the new address */
    CLAIMED = 8,   /* a tracer is deciding whether to move it */
    PINNED = 16,   /* it may not move, nor its bytes be reused, though it may be dead */
    /* The sweeps left before a dead cell may be used again: one if it was pinned, more in stress
     * mode. */
    QUARANTINE_UNIT = 32,
    QUARANTINE_MASK = 7 * QUARANTINE_UNIT
};

/* What this collection does with the objects that it reaches in a span. */
typedef enum {
    IGNORE,
    MARK_IN_PLACE,
    EVACUATE,
    WATCHED = 4 /* added to either while an ephemeron waits for a key in the span */
} span_treatment;

/* One for each block. The first part is the same in every block of a span, so that the tracer needs
 * one look-up. */
typedef struct span {
    _Alignas(CACHE_LINE) char *start;
    uint8_t *marks;
    uint64_t reciprocal; /* of cell_size; zero if there is one cell */
    size_t cell_size;
    uintptr_t plan; /* how to scan a cell: see layout.h */
    struct kind *kind;
    struct span *head; /* null if the block is free */
    uint16_t kind_number;
    uint8_t size_class; /* zero for a large object */
    bool logs_stores;   /* its slots are exact, and can be scanned one by one */
    uint32_t frontier;  /* valid only in the first, like all that follow */

    _Alignas(CACHE_LINE) size_t block_count;
    uint32_t cell_count;
    uint32_t old_count;
    uint32_t free_count;  /* as of the last sweep */
    uint8_t sweep_number; /* of the last concurrent mark that it has been swept for */
    bool has_hashes;
    bool untouched;          /* its blocks have no pages yet */
    bool in_use;             /* handed to an allocator since the last collection */
    bool receives_copies;    /* and that allocator is a tracer's */
    struct allocator *owner; /* the allocator that is still filling it */
    size_t run;              /* which of the owner's runs does so */
    struct span *next;       /* among those in use, or in a bin */
    struct span *previous;   /* among those in use, unless it is the first */
} span;

typedef struct {
    char *base;
    size_t extent; /* bytes that have been committed; it only grows */
    size_t capacity;
    span *blocks;
    uint8_t *marks;
    uint8_t *cards;
    uintptr_t card_mask;
    uint8_t *dirty_blocks; /* non-zero if a dirty card in the block may cover an old object */
    uint8_t *treatments;   /* of each block, in the collection that has stopped the world */
    /* Its treatment in a concurrent mark: IGNORE until it has been through a sweep, and EVACUATE if
     * it is to be emptied when the mark ends. */
    uint8_t *old_blocks;
    uint8_t *unwatched_blocks; /* see collect/stores.c */
    uint32_t *hashes;          /* beside the marks; zero for a cell that has none */
    uint8_t sweep_number;
    bool executable; /* set before anything is allocated */
} heap_space;

extern heap_space tnr_space;

/* Reserves room for a heap of `wanted` bytes, or as much as can be had, but at least `needed`. */
tnr_status tnr_space_open(size_t wanted, size_t needed);
void tnr_space_close(void);

/* Makes the first `extent` bytes usable. */
bool tnr_space_extend(size_t extent);

static inline size_t block_count(void)
{
    /* Pairs with the store in tnr_space_extend. */
    return __atomic_load_n(&tnr_space.extent, __ATOMIC_ACQUIRE) >> BLOCK_SHIFT;
}

static inline size_t block_number(uintptr_t address)
{
    return (address - (uintptr_t)tnr_space.base) >> BLOCK_SHIFT;
}

static inline char *block_start(size_t block)
{
    return tnr_space.base + (block << BLOCK_SHIFT);
}

/* Null if the address is outside the heap or in a free block. */
static inline span *span_at(uintptr_t address)
{
    size_t block = block_number(address);
    return block < block_count() ? tnr_space.blocks[block].head : NULL;
}

static inline size_t cell_index(const span *s, uintptr_t address)
{
    return (size_t)((address - (uintptr_t)s->start) * s->reciprocal >> RECIPROCAL_SHIFT);
}

static inline char *cell_start(const span *s, size_t index)
{
    return s->start + index * s->cell_size;
}

static inline char *cells_end(const span *s)
{
    return cell_start(s, s->cell_count);
}

/* Needs the world stopped and the allocators retired. */
static inline bool is_object(const span *s, size_t index)
{
    /* Tracers change the byte meanwhile, but never between object and not. */
    uint8_t mark = __atomic_load_n(&s->marks[index], __ATOMIC_RELAXED);
    return mark & (OLD | MARKED | FORWARDED) || (index < s->frontier && !(mark & QUARANTINE_MASK));
}

typedef struct {
    span *span; /* null if there is no cell */
    size_t index;
} cell_place;

static inline cell_place cell_at(uintptr_t address)
{
    span *s = span_at(address);
    if (!s || address >= (uintptr_t)cells_end(s))
        return (cell_place){0};
    return (cell_place){s, cell_index(s, address)};
}

/* The first span that starts at or after a block, or null. */
static inline span *span_from(size_t block)
{
    for (; block < block_count(); block++)
        if (tnr_space.blocks[block].head)
            return &tnr_space.blocks[block];
    return NULL;
}

static inline size_t first_block(const span *s)
{
    return (size_t)(s - tnr_space.blocks);
}

/* The body may free the span, which leaves its block count readable. */
#define FOR_EACH_SPAN(s) \
    for (span *s = span_from(0); s; s = span_from(first_block(s) + s->block_count))

static inline void set_treatment(uint8_t *table, const span *s, span_treatment treatment)
{
    for (size_t i = 0; i < s->block_count; i++)
        table[first_block(s) + i] = (uint8_t)treatment;
}

/* A concurrent mark has ended and the sweep has not come here yet: the old cells that are not
 * marked are dead, and may refer to cells that have been reused. */
static inline bool is_unswept(const span *s)
{
    return s->sweep_number != tnr_space.sweep_number;
}

/* The bits that the mark of an old cell has if its slots may be read. */
static inline uint8_t sound_old_mark(const span *s)
{
    return is_unswept(s) ? OLD | MARKED : OLD;
}

static inline bool is_mostly_free(const span *s)
{
    return s->free_count > s->cell_count / 4 * 3;
}

static inline uint32_t *hashes_of(const span *s)
{
    return tnr_space.hashes + (s->marks - tnr_space.marks);
}
