/* Perfect binary trees of many depths, built and dropped beside one that stays. */
#include "workload.h"

enum {
    MIN_DEPTH = 4,
    MAX_DEPTH = 18
};

typedef struct node {
    struct node *left, *right;
} node;

static kind node_kind;

void workload_prepare(void)
{
    node_kind = KIND(node, left, right);
}

static node *build(mutator *m, int depth)
{
    if (depth == 0)
        return NEW(m, node_kind, node, NULL, NULL);
    node *left = build(m, depth - 1);
    node *right = build(m, depth - 1);
    return NEW(m, node_kind, node, left, right);
}

/* Counts the nodes of a tree that is not needed afterwards. */
static uint64_t consume(mutator *m, node *tree)
{
    uint64_t count = tree->left ? 1 + consume(m, tree->left) + consume(m, tree->right) : 1;
    release(m, tree);
    return count;
}

static __attribute__((noinline)) uint64_t build_and_consume(mutator *m, int depth)
{
    return consume(m, build(m, depth));
}

uint64_t workload_run(mutator *m)
{
    uint64_t sum = build_and_consume(m, MAX_DEPTH + 1);
    node *lasting = build(m, MAX_DEPTH);
    for (int depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2)
        for (int i = 0; i < 1 << (MAX_DEPTH - depth + MIN_DEPTH); i++)
            sum += build_and_consume(m, depth);
    return sum + consume(m, lasting);
}
