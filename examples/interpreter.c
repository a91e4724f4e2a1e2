/* A small Lisp interpreter whose frames are all exact. Every call that can collect names the values
 * that are used after it, so the collector may move anything, and keeps nothing that is dead.
 *
 * Usage: interpreter [PROGRAM]. It has integers, symbols, quote, if, lambda, define, +, -, <, cons,
 * car and cdr, and prints the value of each expression. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tenure/exact.h>
#include <tenure/tenure.h>

/* The low two bits are a tag. Zero is the empty list, and a closure is a pair of its code and
 * scope. */
typedef tnr_value value;
enum {
    NIL,
    INTEGER,
    SYMBOL = 2,
    PAIR = 3,
    TAG_MASK = 3
};

typedef struct {
    value car, cdr;
} pair;

enum {
    QUOTE,
    IF,
    LAMBDA,
    DEFINE,
    PLUS,
    MINUS,
    LESS,
    CONS,
    CAR,
    CDR,
    MOST_SYMBOLS = 1000
};

static const char *names[MOST_SYMBOLS] = {"quote", "if", "lambda", "define", "+",
                                          "-",     "<",  "cons",   "car",    "cdr"};
static value globals[MOST_SYMBOLS];
static tnr_kind pair_kind;
static const char *input;

static _Noreturn void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static value integer(intptr_t n)
{
    return (value)n << 2 | INTEGER;
}

static value symbol(size_t number)
{
    return number << 2 | SYMBOL;
}

static intptr_t number_of(value v)
{
    return (v & TAG_MASK) == INTEGER ? (intptr_t)v >> 2 : (fail("not an integer"), 0);
}

static pair *pair_of(value v)
{
    return (v & TAG_MASK) == PAIR ? (pair *)(v - PAIR) : (fail("not a pair"), NULL);
}

#define CAR_OF(v) (pair_of(v)->car)
#define CDR_OF(v) (pair_of(v)->cdr)

static value cons(tnr_thread *self, value car, value cdr)
{
    pair *made;
    TNR_MAKE(made, self, pair_kind, pair, (car, cdr), car, cdr);
    return made ? (value)made + PAIR : (fail(tnr_error_message()), (value)NIL);
}

static value intern(const char *name, size_t length)
{
    size_t i = 0;
    while (names[i] && (strlen(names[i]) != length || strncmp(names[i], name, length) != 0))
        i++;
    if (!names[i] && (i + 1 == MOST_SYMBOLS || !(names[i] = strndup(name, length))))
        fail("too many symbols");
    return symbol(i);
}

static char peek(void)
{
    while (isspace((unsigned char)*input))
        input++;
    return *input;
}

static value read_atom(void)
{
    const char *start = input;
    input += strcspn(input, "() \t\r\n");
    if (input == start)
        fail("the parentheses do not match");
    return isdigit((unsigned char)*start) ? integer(strtol(start, NULL, 10))
                                          : intern(start, (size_t)(input - start));
}

static value read_rest(tnr_thread *self);

static value read_value(tnr_thread *self)
{
    if (peek() != '(')
        return read_atom();
    input++;
    return read_rest(
        self); /* a function with no marked call needs none: its frame is conservative */
}

static value read_rest(tnr_thread *self)
{
    value first, rest;
    if (peek() == ')') {
        input++;
        return NIL;
    }
    TNR_CALL(first, read_value, (self));
    TNR_CALL(rest, read_rest, (self), first);
    TNR_CALL(rest, cons, (self, first, rest));
    return rest;
}

static value look_up(value name, value scope)
{
    for (; scope; scope = CDR_OF(scope))
        if (CAR_OF(CAR_OF(scope)) == name)
            return CDR_OF(CAR_OF(scope));
    return globals[name >> 2];
}

static value evaluate(tnr_thread *self, value form, value scope);

/* Adds the arguments' values, under the parameters' names, to the closure's scope. */
static value bind_all(tnr_thread *self, value parameters, value arguments, value scope, value inner)
{
    for (value binding; parameters;
         parameters = CDR_OF(parameters), arguments = CDR_OF(arguments)) {
        TNR_CALL(binding, evaluate, (self, CAR_OF(arguments), scope), parameters, arguments, scope,
                 inner);
        TNR_CALL(binding, cons, (self, CAR_OF(parameters), binding), parameters, arguments, scope,
                 inner);
        TNR_CALL(inner, cons, (self, binding, inner), parameters, arguments, scope);
    }
    return inner;
}

static value apply_primitive(tnr_thread *self, size_t primitive, value operands, value scope)
{
    value a, b;
    TNR_CALL(a, evaluate, (self, CAR_OF(operands), scope), operands, scope);
    if (primitive == CAR || primitive == CDR)
        return primitive == CAR ? CAR_OF(a) : CDR_OF(a);
    TNR_CALL(b, evaluate, (self, CAR_OF(CDR_OF(operands)), scope), a);
    if (primitive == LESS)
        return number_of(a) < number_of(b) ? integer(1) : NIL;
    if (primitive != CONS)
        return integer(primitive == PLUS ? number_of(a) + number_of(b)
                                         : number_of(a) - number_of(b));
    TNR_CALL(a, cons, (self, a, b));
    return a;
}

static value evaluate(tnr_thread *self, value form, value scope)
{
    for (value result; (form & TAG_MASK) == PAIR;) {
        value head = CAR_OF(form), operands = CDR_OF(form);
        size_t special = (head & TAG_MASK) == SYMBOL ? head >> 2 : MOST_SYMBOLS;
        if (special == QUOTE)
            return CAR_OF(operands);
        if (special == IF) {
            TNR_CALL(result, evaluate, (self, CAR_OF(operands), scope), operands, scope);
            form = CAR_OF(result ? CDR_OF(operands) : CDR_OF(CDR_OF(operands)));
            continue;
        }
        if (special == LAMBDA) {
            TNR_CALL(result, cons, (self, operands, scope));
        } else if (special == DEFINE) {
            TNR_CALL(result, evaluate, (self, CAR_OF(CDR_OF(operands)), scope), operands);
            if ((CAR_OF(operands) & TAG_MASK) != SYMBOL)
                fail("only a symbol can be defined");
            globals[CAR_OF(operands) >> 2] = result;
            result = CAR_OF(operands);
        } else if (special <= CDR) {
            TNR_CALL(result, apply_primitive, (self, special, operands, scope));
        } else {
            TNR_CALL(head, evaluate, (self, head, scope), operands, scope);
            TNR_CALL(scope, bind_all, (self, CAR_OF(CAR_OF(head)), operands, scope, CDR_OF(head)),
                     head);
            form = CAR_OF(CDR_OF(CAR_OF(head)));
            continue;
        }
        return result;
    }
    return (form & TAG_MASK) == SYMBOL ? look_up(form, scope) : form;
}

static void print(value v)
{
    if ((v & TAG_MASK) == INTEGER) {
        printf("%ld", (long)number_of(v));
    } else if ((v & TAG_MASK) == SYMBOL) {
        fputs(names[v >> 2], stdout);
    } else {
        for (putchar('('); (v & TAG_MASK) == PAIR; v = CDR_OF(v)) {
            print(CAR_OF(v));
            fputs(CDR_OF(v) ? " " : "", stdout);
        }
        if (v) {
            fputs(". ", stdout);
            print(v);
        }
        putchar(')');
    }
}

int main(int argc, char **argv)
{
    input = argc > 1 ? argv[1]
                     : "(define range (lambda (n) (if (< 0 n) (cons n (range (- n 1))) ())))"
                       "(define sum (lambda (l) (if l (+ (car l) (sum (cdr l))) 0)))"
                       "(define repeat (lambda (n total) (if (< 0 n) (repeat (- n 1) (+ total (sum "
                       "(range 1000)))) total)))"
                       "(range 5) (repeat 1000 0)";
    tnr_thread *self;
    if (tnr_start(&(tnr_options){.tagging = tnr_low_tags(2, 1 << PAIR)}, &self) != TNR_OK ||
        tnr_use_stack_maps(self) != TNR_OK ||
        tnr_add_roots(self, globals, sizeof globals, TNR_VALUE) != TNR_OK)
        fail(tnr_error_message());
    pair_kind = TNR_KIND(pair, car, cdr);
    while (peek()) {
        print(evaluate(self, read_value(self), NIL));
        putchar('\n');
    }
    tnr_statistics statistics = tnr_get_statistics();
    printf("; collections read %llu exact frames and %llu others\n",
           (unsigned long long)statistics.exact_frames,
           (unsigned long long)statistics.conservative_frames);
    return 0;
}
