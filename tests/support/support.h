/* What the tests share. Each test runs in a runtime of its own. */
#pragma once

#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <tenure/tenure.h>

#define KB ((size_t)1 << 10)
#define MB ((size_t)1 << 20)
#define NOINLINE __attribute__((noinline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct node {
    struct node *next;
    long value;
} node;

extern tnr_thread *main_thread;
extern tnr_kind node_kind;
extern node *roots[8]; /* registered */

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define WITH_RUNTIME(test) cmocka_unit_test_setup_teardown(test, start_default, shut_down)
/* For a test that calls start_with itself. */
#define WITH_OPTIONS(test) cmocka_unit_test_teardown(test, shut_down)
#define RUN_TESTS(...)                                    \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

void start_with(tnr_options options);
int start_default(void **state);

/* Fails unless the heap verifies. */
int shut_down(void **state);

/* For threads and handlers, where cmocka cannot be used. */
#define require(condition) ((condition) ? (void)0 : abort_test(#condition, __FILE__, __LINE__))
_Noreturn void abort_test(const char *condition, const char *file, int line);

#define assert_ok(status) require((status) == TNR_OK)
#define assert_error(status, text) check_error(status, text, __FILE__, __LINE__)
#define assert_fails(call, status, text) (require((call) == (status)), assert_error(status, text))
void check_error(tnr_status status, const char *text, const char *file, int line);

static inline node *new_node(tnr_thread *self, node *next, long value)
{
    return TNR_NEW(self, node_kind, node, next, value);
}

/* A list of the values from length - 1 down to zero, and the check of one. */
node *make_list(tnr_thread *self, long length);
bool is_list(const node *list, long length);

/* Also unlinks it, so that a stale word on a stack keeps one node and not the list. */
void drop_list(node **root);

/* Allocates and drops nodes with a value of -1, which overwrites cells that were freed. */
void make_garbage(tnr_thread *self, size_t bytes);

tnr_thread *spawn(tnr_function *function, void *argument);
void join(tnr_thread *thread);

/* Runs a function on a thread that then ends, so that no stack or register keeps what it touched.
 */
void elsewhere(void (*function)(tnr_thread *self));

/* An address in a form that is no reference. */
static inline uintptr_t disguise(const void *address)
{
    return ~(uintptr_t)tnr_opaque(address);
}

void collect(tnr_collection collection);

/* The same, but it waits for a concurrent collection that begins now to end. */
void collect_to_the_end(tnr_collection collection);
uint64_t collection_count(void);

/* Waits in a declared blocking call. */
void await(tnr_thread *self, sem_t *semaphore);

/* Waits while staying an ordinary running thread. */
void spin_until(atomic_bool *flag);

/* From TEST_SEED or the clock. It is printed. */
uint64_t test_seed(void);
uint64_t next_random(uint64_t *state);

size_t resident_bytes(void);

enum {
    TAG = 1234
};

/* An interrupt that throws its argument to TAG. */
void throw_interrupt(tnr_thread *self, void *value);
void send_interrupt(tnr_thread *target, tnr_interrupt_function *function, void *argument);

/* Sets the atomic_bool first, if it is given one. */
void *spin_forever(tnr_thread *self, void *started);

/* Returns the child's exit status, or minus the signal that killed it, and what it wrote to stderr.
 */
int run_in_child(void (*function)(void), char *output, size_t size);

/* Counts are smaller under AddressSanitizer, which maps megabytes for each fiber. */
#define SCALED(count) (is_under_sanitizer() ? (count) / 50 : (count))
bool is_under_sanitizer(void);

#define ON_ONE_WORKER(test) cmocka_unit_test_setup_teardown(test, start_one_worker, shut_down)
#define ON_TWO_WORKERS(test) cmocka_unit_test_setup_teardown(test, start_two_workers, shut_down)
int start_one_worker(void **state);
int start_two_workers(void **state);

/* A test whose body runs in a fiber, `self`. */
#define FIBER_TEST(name)                       \
    static void name##_body(tnr_thread *self); \
    TEST(name)                                 \
    {                                          \
        in_fiber(name##_body);                 \
    }                                          \
    static void name##_body(__attribute__((unused)) tnr_thread *self)

void in_fiber(void (*function)(tnr_thread *self));
tnr_thread *spawn_fiber(tnr_function *function, void *argument);
tnr_thread *spawn_with(tnr_fiber_options options, tnr_function *function, void *argument);
void *result_of(tnr_thread *thread);

/* Terminates it and joins it. */
void cancel(tnr_thread *thread);

/* Lets others run until a condition holds. */
#define until(condition) \
    while (!(condition)) \
    assert_ok(tnr_sleep_until(tnr_self(), tnr_after(50 * TNR_MICROSECOND)))

/* How many lines of tnr_describe_waits have this text. */
size_t count_waits(const char *text);
