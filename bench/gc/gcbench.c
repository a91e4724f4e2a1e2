/* The scheme of Ellis, Kovac and Boehm's GCBench: trees built from the top down and from the bottom
 * up, beside a lasting tree and a lasting array. Its loop over depths runs ROUNDS times. */
#include "workload.h"

enum {
    STRETCH_DEPTH = 18,
    LASTING_DEPTH = 16,
    ARRAY_LENGTH = 500000,
    MIN_DEPTH = 4,
    MAX_DEPTH = 16,
    ROUNDS = 5
};

typedef struct node {
    struct node *left, *right;
    int32_t i, j;
} node;

typedef struct {
    size_t length;
    double items[];
} doubles;

static kind node_kind, doubles_kind;

void workload_prepare(void)
{
    node_kind = KIND(node, left, right);
    doubles_kind = ARRAY_KIND(doubles, items, RAW);
}

static void populate(mutator *m, node *parent, int depth)
{
    if (depth == 0)
        return;
    STORE(m, parent->left, NEW(m, node_kind, node, NULL, NULL, depth, 0));
    STORE(m, parent->right, NEW(m, node_kind, node, NULL, NULL, depth, 0));
    populate(m, parent->left, depth - 1);
    populate(m, parent->right, depth - 1);
}

static node *top_down(mutator *m, int depth)
{
    node *root = NEW(m, node_kind, node, NULL, NULL, depth + 1, 0);
    populate(m, root, depth);
    return root;
}

static node *bottom_up(mutator *m, int depth)
{
    if (depth == 0)
        return NEW(m, node_kind, node, NULL, NULL, 1, 0);
    node *left = bottom_up(m, depth - 1);
    node *right = bottom_up(m, depth - 1);
    return NEW(m, node_kind, node, left, right, depth + 1, 0);
}

static void release_tree(mutator *m, node *tree)
{
    if (!MANUAL || !tree)
        return;
    release_tree(m, tree->left);
    release_tree(m, tree->right);
    release(m, tree);
}

/* Builds a tree, sums its leftmost path and drops it. */
static __attribute__((noinline)) uint64_t sample(mutator *m, node *(*make)(mutator *, int),
                                                 int depth)
{
    node *tree = make(m, depth);
    uint64_t sum = 0;
    for (const node *n = tree; n; n = n->left)
        sum += (uint64_t)n->i;
    release_tree(m, tree);
    return sum;
}

static uint64_t total(const node *tree)
{
    return tree ? (uint64_t)tree->i + total(tree->left) + total(tree->right) : 0;
}

static int tree_size(int depth)
{
    return (2 << depth) - 1;
}

uint64_t workload_run(mutator *m)
{
    uint64_t sum = sample(m, bottom_up, STRETCH_DEPTH);
    node *lasting = top_down(m, LASTING_DEPTH);
    doubles *array = NEW_ARRAY(m, doubles_kind, doubles, items, ARRAY_LENGTH);
    array->length = ARRAY_LENGTH;
    for (int i = 0; i < ARRAY_LENGTH; i++)
        array->items[i] = i * 0.5;

    for (int round = 0; round < ROUNDS; round++) {
        for (int depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2) {
            int trees = 2 * tree_size(STRETCH_DEPTH) / tree_size(depth);
            for (int i = 0; i < trees; i++)
                sum += sample(m, top_down, depth);
            for (int i = 0; i < trees; i++)
                sum += sample(m, bottom_up, depth);
        }
    }
    sum += total(lasting) + (uint64_t)array->items[1000];
    release_tree(m, lasting);
    release(m, array);
    return sum;
}
