/* tenure-maps must find an error in each function named wrong_, and likewise suspect_ and inexact_.
 */
#include <setjmp.h>

#include <tenure/exact.h>

typedef struct pair {
    struct pair *next;
    long value;
} pair;

#define FUNCTION(name)                                     \
    TNR_API long name(tnr_thread *self, pair *p, pair *q); \
    __attribute__((noinline)) long name(tnr_thread *self, pair *p, pair *q)

static tnr_kind kind;
static pair *global;
static jmp_buf buffer;

FUNCTION(right_leaf)
{
    return (self != NULL) + p->value + q->value;
}

FUNCTION(right_unmarked)
{
    pair *made = TNR_NEW(self, kind, pair, p, q->value);
    global = made;
    return 1;
}

FUNCTION(right_indirectly)
{
    return right_unmarked(self, q, p) + 1;
}

FUNCTION(right_marked)
{
    long result;
    TNR_CALL(result, right_indirectly, (self, p, q), p, q);
    return result + right_leaf(self, p, q);
}

FUNCTION(wrong_plain_call)
{
    TNR_CALL_VOID(right_marked, (self, p, q), p, q);
    return right_indirectly(self, p, q) + p->value;
}

FUNCTION(wrong_plain_allocation)
{
    TNR_CALL_VOID(right_marked, (self, p, q), p);
    global = tnr_alloc(self, kind);
    return p->value;
}

FUNCTION(wrong_followed)
{
    TNR_CALL_VOID(right_marked, (self, p, q), p, q);
    TNR_CALL_VOID(right_marked, (self, p, q), p);
    return p->value + q->value;
}

FUNCTION(suspect_listed_late)
{
    TNR_CALL_VOID(right_marked, (self, p, p), p);
    TNR_CALL_VOID(right_marked, (self, p, p), q);
    return q->value;
}

FUNCTION(wrong_passed)
{
    TNR_CALL_VOID(right_marked, (self, p, q), p, q);
    TNR_CALL_VOID(right_marked, (self, p, p), p);
    TNR_CALL_VOID(right_marked, (self, p, q));
    return 0;
}

FUNCTION(inexact_array)
{
    pair local = {p, 0};
    TNR_CALL_VOID(right_marked, (self, &local, q), q);
    return q->value;
}

FUNCTION(inexact_global)
{
    TNR_CALL_VOID(right_marked, (self, p, q), global);
    return 0;
}

FUNCTION(inexact_setjmp)
{
    if (setjmp(buffer))
        return 1;
    TNR_CALL_VOID(right_marked, (self, p, q));
    return 0;
}

int main(void)
{
    return 0;
}
