/* Programs that do little but call, as a compiler for a functional language would write them. Each
 * prints `client_s`, its time without the pauses. */
#include <stdio.h>
#include <string.h>

#include "frames.h"

typedef struct cell {
    struct cell *left, *right;
    long number;
} cell;

static tnr_kind kind;

static cell *cons(tnr_thread *self, cell *left, cell *right, long number)
{
    cell *made;
    MAKE(made, self, kind, cell, (left, right, number), left, right);
    return made;
}

static cell *range(tnr_thread *self, long count, long step)
{
    cell *list = NULL;
    for (long i = 0; i < count; i++)
        MAKE(list, self, kind, cell, (NULL, list, i * step % 1009), list);
    return list;
}

static long weigh(const cell *c)
{
    long sum = 0;
    for (; c; c = c->right)
        sum = sum * 3 % 1000003 + c->number + weigh(c->left);
    return sum;
}

static bool is_shorter(const cell *a, const cell *b)
{
    for (; a && b; b = b->right)
        a = a->right;
    return b != NULL;
}

static cell *take(tnr_thread *self, cell *x, cell *y, cell *z)
{
    cell *a, *b, *c;
    while (is_shorter(y, x)) {
        CALL(a, take, (self, x->right, y, z), x, y, z);
        CALL(b, take, (self, y->right, z, x), x, y, z, a);
        CALL(c, take, (self, z->right, x, y), a, b);
        x = a, y = b, z = c;
    }
    return z;
}

static long takl(tnr_thread *self)
{
    cell *list, *result = NULL;
    CALL(list, range, (self, 18, 1));
    cell *twelve = list->right->right->right->right->right->right;
    for (int i = 0; i < 1000; i++)
        CALL(result, take, (self, list, twelve, twelve->right->right->right->right->right->right),
             list, twelve);
    return weigh(result);
}

static cell *boxed_fibonacci(tnr_thread *self, cell *n)
{
    cell *a, *b;
    if (n->number < 2)
        return n;
    MAKE(a, self, kind, cell, (.number = n->number - 1), n);
    CALL(a, boxed_fibonacci, (self, a), n);
    MAKE(b, self, kind, cell, (.number = n->number - 2), n, a);
    CALL(b, boxed_fibonacci, (self, b), a);
    MAKE(a, self, kind, cell, (.number = a->number + b->number), a, b);
    return a;
}

static long fibonacci(tnr_thread *self)
{
    cell *n;
    CALL(n, cons, (self, NULL, NULL, 37));
    CALL(n, boxed_fibonacci, (self, n));
    return n->number;
}

static cell *merge(tnr_thread *self, cell *a, cell *b)
{
    cell *rest;
    if (!a || !b)
        return a ? a : b;
    cell *first = a->number <= b->number ? a : b;
    CALL(rest, merge, (self, first->right, first == a ? b : a), first);
    MAKE(rest, self, kind, cell, (NULL, rest, first->number), rest, first);
    return rest;
}

static cell *sort(tnr_thread *self, cell *list, long count)
{
    cell *front, *back = list;
    if (count == 1) {
        MAKE(front, self, kind, cell, (.number = list->number), list);
        return front;
    }
    for (long i = 0; i < count / 2; i++)
        back = back->right;
    CALL(front, sort, (self, list, count / 2), back);
    CALL(back, sort, (self, back, count - count / 2), front);
    CALL(front, merge, (self, front, back));
    return front;
}

static long sorting(tnr_thread *self)
{
    long sum = 0;
    for (long i = 1; i <= 8000; i++) {
        cell *list;
        CALL(list, range, (self, 400, i));
        CALL(list, sort, (self, list, 400));
        sum += list->right->right->number;
    }
    return sum;
}

static cell *insert(tnr_thread *self, cell *tree, long number)
{
    cell *left = tree ? tree->left : NULL, *right = tree ? tree->right : NULL;
    if (tree && number < tree->number)
        CALL(left, insert, (self, left, number), tree, right);
    else if (tree && number > tree->number)
        CALL(right, insert, (self, right, number), tree, left);
    MAKE(tree, self, kind, cell, (left, right, tree ? tree->number : number), left, right, tree);
    return tree;
}

static long persistent_tree(tnr_thread *self)
{
    cell *tree = NULL;
    for (long i = 0; i < 3000000; i++)
        CALL(tree, insert, (self, tree, i * 7919 % 2003));
    return weigh(tree);
}

enum {
    VARIABLE = -1,
    SUM = -2,
    PRODUCT = -3
};

static cell *derive(tnr_thread *self, cell *e)
{
    cell *left, *right;
    if (e->number > SUM) {
        CALL(left, cons, (self, NULL, NULL, e->number == VARIABLE));
        return left;
    }
    CALL(left, derive, (self, e->left), e);
    CALL(right, derive, (self, e->right), e, left);
    if (e->number == PRODUCT) {
        CALL(left, cons, (self, left, e->right, PRODUCT), e, right);
        CALL(right, cons, (self, e->left, right, PRODUCT), left);
    }
    CALL(left, cons, (self, left, right, SUM));
    return left;
}

static long derivatives(tnr_thread *self)
{
    cell *x, *e, *result = NULL;
    CALL(x, cons, (self, NULL, NULL, VARIABLE));
    e = x;
    for (int i = 0; i < 6; i++)
        CALL(e, cons, (self, e, i % 3 ? x : e, i % 2 ? SUM : PRODUCT), x);
    for (int i = 0; i < 3000000; i++)
        CALL(result, derive, (self, e), e);
    return weigh(result);
}

/* A closure is a cell whose number picks its code. */
typedef cell *code(tnr_thread *self, cell *closure, cell *argument);
static code increment, compose;
static code *const codes[] = {increment, compose};

static cell *increment(tnr_thread *self, cell *closure, cell *argument)
{
    MAKE(closure, self, kind, cell, (.number = argument->number + 1), argument);
    return closure;
}

static cell *compose(tnr_thread *self, cell *closure, cell *argument)
{
    CALL(argument, codes[closure->right->number], (self, closure->right, argument), closure);
    CALL(argument, codes[closure->left->number], (self, closure->left, argument));
    return argument;
}

static long closures(tnr_thread *self)
{
    cell *zero, *f;
    CALL(zero, cons, (self, NULL, NULL, 0));
    f = zero;
    for (int i = 0; i < 26; i++)
        CALL(f, cons, (self, f, f, 1), zero);
    CALL(f, compose, (self, f, zero));
    return f->number;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        long (*run)(tnr_thread *self);
    } programs[] = {{"takl", takl},          {"fibonacci", fibonacci},
                    {"sort", sorting},       {"tree", persistent_tree},
                    {"derive", derivatives}, {"closures", closures}};
    tnr_thread *self;
    if (tnr_start(NULL, &self) != TNR_OK || prepare_frames(self) != TNR_OK)
        return 1;
    kind = TNR_KIND(cell, left, right);
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(programs[i].name, argv[1]) != 0)
            continue;
        uint64_t begun = tnr_now();
        printf("checksum %ld\n", programs[i].run(self));
        printf("client_s %.4f\n",
               (double)(tnr_now() - begun - tnr_get_statistics().total_pause_ns) / 1e9);
        return 0;
    }
    fprintf(stderr, "usage: %s PROGRAM\n", argv[0]);
    return 2;
}
