/* A splay tree of constant size whose nodes carry a payload, after the scheme of the Octane suite.
 * Each step inserts a random key and removes its predecessor, so old nodes are often relinked. */
#include "workload.h"

enum {
    SIZE = 20000,
    PAYLOAD_DEPTH = 4,
    STEPS = 400000,
    NUMBERS = 10
};

typedef struct {
    size_t length;
    int32_t items[];
} numbers;

/* An inner payload has both children, and a leaf has numbers. */
typedef struct payload {
    struct payload *left, *right;
    numbers *numbers;
} payload;

typedef struct node {
    struct node *left, *right;
    payload *payload;
    int64_t key;
} node;

static kind numbers_kind, payload_kind, node_kind;

void workload_prepare(void)
{
    numbers_kind = ARRAY_KIND(numbers, items, RAW);
    payload_kind = KIND(payload, left, right, numbers);
    node_kind = KIND(node, left, right, payload);
}

static payload *make_payload(mutator *m, int depth, int32_t seed)
{
    if (depth == 0) {
        numbers *leaf = NEW_ARRAY(m, numbers_kind, numbers, items, NUMBERS);
        leaf->length = NUMBERS;
        for (int i = 0; i < NUMBERS; i++)
            leaf->items[i] = seed + i;
        return NEW(m, payload_kind, payload, NULL, NULL, leaf);
    }
    payload *left = make_payload(m, depth - 1, seed);
    payload *right = make_payload(m, depth - 1, seed + 1);
    return NEW(m, payload_kind, payload, left, right, NULL);
}

/* Sums a payload that is not needed afterwards. */
static uint64_t consume_payload(mutator *m, payload *p)
{
    uint64_t sum = 0;
    if (p->numbers) {
        sum = (uint64_t)p->numbers->items[NUMBERS - 1];
        release(m, p->numbers);
    } else {
        sum = consume_payload(m, p->left) + consume_payload(m, p->right);
    }
    release(m, p);
    return sum;
}

/* Brings the key, or the last node on the way to it, to the root. */
static node *splay(mutator *m, node *root, int64_t key)
{
    if (key < root->key && root->left) {
        node *child = root->left;
        if (key < child->key && child->left) {
            node *top = splay(m, child->left, key);
            STORE(m, root->left, child->right);
            STORE(m, child->right, root);
            STORE(m, child->left, top->right);
            STORE(m, top->right, child);
            return top;
        }
        if (key > child->key && child->right) {
            node *top = splay(m, child->right, key);
            STORE(m, child->right, top->left);
            STORE(m, root->left, top->right);
            STORE(m, top->left, child);
            STORE(m, top->right, root);
            return top;
        }
        STORE(m, root->left, child->right);
        STORE(m, child->right, root);
        return child;
    }
    if (key > root->key && root->right) {
        node *child = root->right;
        if (key > child->key && child->right) {
            node *top = splay(m, child->right, key);
            STORE(m, root->right, child->left);
            STORE(m, child->left, root);
            STORE(m, child->right, top->left);
            STORE(m, top->left, child);
            return top;
        }
        if (key < child->key && child->left) {
            node *top = splay(m, child->left, key);
            STORE(m, child->left, top->right);
            STORE(m, root->right, top->left);
            STORE(m, top->right, child);
            STORE(m, top->left, root);
            return top;
        }
        STORE(m, root->right, child->left);
        STORE(m, child->left, root);
        return child;
    }
    return root;
}

/* The generator does not repeat, so the key is new. It becomes the root. */
static node *insert(mutator *m, node *root, int64_t key)
{
    payload *load = make_payload(m, PAYLOAD_DEPTH, (int32_t)(key & 0xffff));
    if (!root)
        return NEW(m, node_kind, node, NULL, NULL, load, key);
    root = splay(m, root, key);
    node *left = key > root->key ? root : root->left;
    node *right = key > root->key ? root->right : root;
    if (key > root->key)
        root->right = NULL;
    else
        root->left = NULL;
    return NEW(m, node_kind, node, left, right, load, key);
}

/* Removes the root's predecessor, or the root if it has none. */
static node *remove_predecessor(mutator *m, node *root)
{
    node *removed = root;
    if (root->left) {
        removed = splay(m, root->left, root->key);
        STORE(m, root->left, removed->left);
    } else {
        root = root->right;
    }
    if (MANUAL)
        consume_payload(m, removed->payload);
    release(m, removed);
    return root;
}

static uint64_t consume_tree(mutator *m, node *tree)
{
    if (!tree)
        return 0;
    uint64_t sum = (uint64_t)tree->key + consume_payload(m, tree->payload) +
                   consume_tree(m, tree->left) + consume_tree(m, tree->right);
    release(m, tree);
    return sum;
}

uint64_t workload_run(mutator *m)
{
    uint32_t random = 1;
    node *root = NULL;
    for (int i = 0; i < SIZE; i++)
        root = insert(m, root, next_random(&random));
    for (int i = 0; i < STEPS; i++)
        root = remove_predecessor(m, insert(m, root, next_random(&random)));
    return consume_tree(m, root);
}
