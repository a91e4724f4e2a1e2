/* Random subtrees of a large tree are replaced, so nearly every object lives long and then dies. */
#include "workload.h"

enum {
    DEPTH = 20,
    SUBTREE_DEPTH = 5,
    REPLACEMENTS = 500000
};

typedef struct node {
    struct node *left, *right;
    int64_t stamp;
} node;

static kind node_kind;

void workload_prepare(void)
{
    node_kind = KIND(node, left, right);
}

static node *build(mutator *m, int depth, int64_t stamp)
{
    if (depth == 0)
        return NEW(m, node_kind, node, NULL, NULL, stamp);
    node *left = build(m, depth - 1, stamp);
    node *right = build(m, depth - 1, stamp);
    return NEW(m, node_kind, node, left, right, stamp);
}

/* Sums the stamps of a tree that is not needed afterwards. */
static uint64_t consume(mutator *m, node *tree)
{
    if (!tree)
        return 0;
    uint64_t sum = (uint64_t)tree->stamp + consume(m, tree->left) + consume(m, tree->right);
    release(m, tree);
    return sum;
}

uint64_t workload_run(mutator *m)
{
    node *root = build(m, DEPTH, 0);
    uint32_t random = 1;
    for (int stamp = 1; stamp <= REPLACEMENTS; stamp++) {
        uint32_t path = next_random(&random);
        node *parent = root;
        for (int depth = DEPTH; depth > SUBTREE_DEPTH + 1; depth--, path >>= 1)
            parent = path & 1 ? parent->right : parent->left;
        node **place = path & 1 ? &parent->right : &parent->left;
        if (MANUAL)
            consume(m, *place);
        STORE(m, *place, build(m, SUBTREE_DEPTH, stamp));
    }
    return consume(m, root);
}
