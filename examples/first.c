#include <stdio.h>

#include <tenure/tenure.h>

typedef struct node {
    struct node *left, *right;
} node;

static tnr_kind node_kind;

static node *make_tree(tnr_thread *self, int depth)
{
    node *left = depth ? make_tree(self, depth - 1) : NULL; /* C locals are roots */
    node *right = depth ? make_tree(self, depth - 1) : NULL;
    return TNR_NEW(self, node_kind, node, left, right); /* inline, with no header */
}

static long count(const node *tree)
{
    return tree ? 1 + count(tree->left) + count(tree->right) : 0;
}

int main(void)
{
    tnr_thread *self;
    if (tnr_start(NULL, &self) != TNR_OK) {
        fprintf(stderr, "%s\n", tnr_error_message());
        return 1;
    }
    node_kind = TNR_KIND(node, left, right); /* the layout is data: no tracing code */

    node *tree = make_tree(self, 16);
    for (int i = 0; i < 1000; i++)
        TNR_STORE(self, tree->left, make_tree(self, 15)); /* the write barrier */

    printf("%ld nodes are left of 65 million, in a heap of %d MB\n", count(tree),
           (int)(tnr_get_statistics().heap_bytes >> 20));
    return tnr_shutdown(self) != TNR_OK;
}
