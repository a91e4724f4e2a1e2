/* Handing spans to allocators, and taking them back.
 *
 * A span is in exactly one of three places: in use, from when an allocator gets it until the next
 * sweep; in its bin, if it has enough free cells; or on no list, if it is full.
 *
 * The heap lock guards all this and the pool. It is taken only in pseudo-atomic sections and by
 * the collector, so a stopped thread never holds it.
 */
#pragma once

#include "heap/kinds.h"
#include "heap/space.h"

extern futex_lock tnr_heap_lock;

/* Who asks for a span. */
typedef enum {
    WITHIN_BUDGET, /* a thread, which will collect if it is refused */
    PAST_BUDGET,   /* a thread that has just collected, or cannot */
    FOR_HANDLER,   /* one that is handling the lack of memory */
    FOR_COPIES
} span_request;

/* What may be handed out before the next collection. */
typedef struct {
    size_t bytes;  /* of free cells */
    size_t blocks; /* taken from the pool, those of old spans included */
    /* Up to this many, kinds that move get empty spans, which their survivors will be copied out
     * of. */
    size_t blocks_for_copying;
    size_t least_bytes; /* that are handed out whatever the rest says */
    /* Kinds that do not move get no span that is mostly old, which they would dirty. */
    bool spares_dense_spans;
} allocation_budget;

/* Also starts counting afresh. */
void tnr_spans_set_budget(allocation_budget budget);

/* Counts other memory as handed out, and returns whether the budget is spent. Takes the lock. */
bool tnr_spans_charge(size_t bytes);

/* Has the next request refused. */
void tnr_spans_expire_budget(void);
bool tnr_spans_budget_expired(void);

/* Bytes of free cells handed out since the budget was set. */
size_t tnr_spans_handed_out(void);

size_t tnr_class_size(size_t size_class);

/* A span with free cells of this class, now in use. Null if over budget or out of memory. */
span *tnr_span_acquire(kind *k, size_t size_class, span_request request);

/* A large object comes in two steps, so that it can be zeroed between them, outside any section.
 * The first returns null if over budget or out of memory. */
char *tnr_large_reserve(size_t size, span_request request, bool *zeroed);
void tnr_large_publish(char *start, size_t size, kind *k);

/* Takes the lock. */
void tnr_large_free(span *s);

/* The rest need the world stopped and no tracer running. */

/* The list of spans in use; and the same, leaving none in use. */
span *tnr_spans_in_use(void);
span *tnr_spans_take_in_use(void);

/* Puts a span that is on no list in use, without an allocator. */
void tnr_span_use(span *s);

/* Takes every span out of its bin, at no cost for each. */
void tnr_spans_empty_bins(void);

/* Puts a swept span where it belongs. One with nothing in it is freed. It may also be called with
 * the lock. */
void tnr_span_file(span *s);

void tnr_spans_close(void);
