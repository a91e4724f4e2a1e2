/* A large tree of four-way nodes that stays, while small trees die young. */
#include "workload.h"

enum {
    LIVE_DEPTH = 10,
    GARBAGE_DEPTH = 3,
    GARBAGE_TREES = 1000000
};

typedef struct quad {
    struct quad *a, *b, *c, *d;
} quad;

static kind quad_kind;

void workload_prepare(void)
{
    quad_kind = KIND(quad, a, b, c, d);
}

static quad *build(mutator *m, int depth)
{
    if (depth == 0)
        return NEW(m, quad_kind, quad, NULL, NULL, NULL, NULL);
    quad *a = build(m, depth - 1);
    quad *b = build(m, depth - 1);
    quad *c = build(m, depth - 1);
    quad *d = build(m, depth - 1);
    return NEW(m, quad_kind, quad, a, b, c, d);
}

static uint64_t count(const quad *q)
{
    return q ? 1 + count(q->a) + count(q->b) + count(q->c) + count(q->d) : 0;
}

static void release_tree(mutator *m, quad *q)
{
    if (!MANUAL || !q)
        return;
    release_tree(m, q->a);
    release_tree(m, q->b);
    release_tree(m, q->c);
    release_tree(m, q->d);
    release(m, q);
}

uint64_t workload_run(mutator *m)
{
    quad *live = build(m, LIVE_DEPTH);
    uint64_t sum = 0;
    for (int i = 0; i < GARBAGE_TREES; i++) {
        quad *garbage = build(m, GARBAGE_DEPTH);
        sum += count(garbage->d->a);
        release_tree(m, garbage);
    }
    sum += count(live);
    release_tree(m, live);
    return sum;
}
