/* What the tests of libgc's interface share. They are built against the system's libgc, and run on
 * both it and ours. Each runs in a process of its own, so that it starts the collector itself. */
#pragma once

#define GC_THREADS

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <gc/gc.h>

#define KB ((size_t)1 << 10)
#define MB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Deaths are counted in bulk, since a stale word may keep any one object. */
enum {
    MANY = 1000,
    MOST = MANY * 9 / 10
};

#define TEST(name) static void name(void)
#define ON_BOTH(test)                                           \
    {                                                           \
#test, run_on_both, NULL, NULL, (void *)(uintptr_t)test \
    }
/* For what libgc does not promise. */
#define ON_TENURE(test)                                           \
    {                                                             \
#test, run_on_tenure, NULL, NULL, (void *)(uintptr_t)test \
    }
#define RUN_TESTS(...)                                    \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

void run_on_both(void **test);
void run_on_tenure(void **test);

#define require(condition) ((condition) ? (void)0 : abort_test(#condition, __FILE__, __LINE__))
_Noreturn void abort_test(const char *condition, const char *file, int line);

typedef struct node {
    struct node *next;
    long value;
} node;

node *new_node(node *next, long value);

/* A list of the values from length - 1 down to zero, and the check of one. */
node *make_list(long length);
bool is_list(const node *list, long length);

/* Allocates and drops nodes with a value of -1, which overwrites cells that were freed. */
void make_garbage(size_t bytes);

/* The same until that has brought on so many collections, and a little longer. */
void make_garbage_for(GC_word collections);

/* Collects, overwrites what that freed, and runs finalizers. */
void collect(void);

/* Runs a function on a thread that then ends, so that no stack or register keeps what it touched.
 */
void elsewhere(void (*function)(void));

/* A new node, which counts in `deaths` when it is finalized. */
extern _Atomic long deaths;
node *new_watched(long value);

/* Returns what a function writes to stderr. */
const char *stderr_of(void (*function)(void));
