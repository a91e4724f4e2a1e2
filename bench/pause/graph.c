/* A graph of small objects, LIVE_MB of them, that is mutated all along. An array holds chains of
 * eight nodes, and the head of each also refers to a shared vertex. A step replaces a random chain,
 * and links two random vertices. */
#include "../gc/workload.h"
#include "stalls.h"

enum {
    CHAIN = 8,
    CHAINS = LIVE_MB * (1 << 20) / 300,
    VERTICES = CHAINS,
    STEPS = 2 * CHAINS < 6000000 ? 6000000 : 2 * CHAINS
};

typedef struct node {
    struct node *next, *other;
    int64_t a, b;
} node;

typedef struct {
    size_t length;
    node *items[];
} nodes;

static kind node_kind, nodes_kind;

void workload_prepare(void)
{
    node_kind = KIND(node, next, other);
    nodes_kind = ARRAY_KIND(nodes, items, POINTER);
}

static void replace_chain(mutator *m, node **place, node *vertex, int64_t stamp)
{
    for (node *n = MANUAL ? *place : NULL, *next; n; n = next) {
        next = n->next;
        release(m, n);
    }
    node *chain = NULL;
    for (int i = 1; i < CHAIN; i++)
        chain = NEW(m, node_kind, node, chain, NULL, stamp, i);
    STORE(m, *place, NEW(m, node_kind, node, chain, vertex, stamp, CHAIN));
}

uint64_t workload_run(mutator *m)
{
    nodes *vertices = NEW_ARRAY(m, nodes_kind, nodes, items, VERTICES);
    nodes *chains = NEW_ARRAY(m, nodes_kind, nodes, items, CHAINS);
    uint32_t random = 1;
    for (int i = 0; i < VERTICES; i++)
        STORE(m, vertices->items[i], NEW(m, node_kind, node, NULL, NULL, i, 0));
    for (int i = 0; i < CHAINS; i++)
        replace_chain(m, &chains->items[i], vertices->items[next_random(&random) % VERTICES], 0);

    stalls_begin();
    for (int step = 0; step < STEPS; step++) {
        node *from = vertices->items[next_random(&random) % VERTICES];
        node *to = vertices->items[next_random(&random) % VERTICES];
        STORE(m, from->other, to);
        replace_chain(m, &chains->items[next_random(&random) % CHAINS], to, step);
        stalls_step();
    }
    stalls_report();
    uint64_t sum = 0;
    for (int i = 0; i < CHAINS; i++)
        sum += (uint64_t)(chains->items[i]->next->a + chains->items[i]->other->a);
    keep_alive(vertices);
    return sum;
}
