#include "support.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

tnr_thread *main_thread;
tnr_kind node_kind;
node *roots[8];

void abort_test(const char *condition, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: failed: %s (last error: %s)\n", file, line, condition,
            tnr_error_message());
    abort();
}

void check_error(tnr_status status, const char *text, const char *file, int line)
{
    if (tnr_error() != status || !strstr(tnr_error_message(), text))
        abort_test(text, file, line);
}

void start_with(tnr_options options)
{
    assert_ok(tnr_start(&options, &main_thread));
    assert_ok(tnr_declare_module(main_thread, (void *)start_with));
    node_kind = TNR_KIND(node, next);
    memset(roots, 0, sizeof roots);
    assert_ok(tnr_add_roots(main_thread, roots, sizeof(node * [COUNT_OF(roots)]), TNR_POINTER));
}

int start_default(void **state)
{
    (void)state;
    start_with((tnr_options){0});
    return 0;
}

int shut_down(void **state)
{
    (void)state;
    if (tnr_self()) {
        assert_ok(tnr_verify(main_thread));
        assert_ok(tnr_shutdown(main_thread));
    }
    return 0;
}

node *make_list(tnr_thread *self, long length)
{
    node *list = NULL;
    for (long value = 0; value < length; value++)
        list = new_node(self, list, value);
    return list;
}

void drop_list(node **root)
{
    for (node *n = *root, *next; n; n = next) {
        next = n->next;
        n->next = NULL;
    }
    *root = NULL;
}

bool is_list(const node *list, long length)
{
    for (; list && list->value == length - 1; list = list->next)
        length--;
    return !list && !length;
}

void make_garbage(tnr_thread *self, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(node); i++)
        require(new_node(self, NULL, -1));
}

tnr_thread *spawn(tnr_function *function, void *argument)
{
    tnr_thread *thread;
    assert_ok(tnr_thread_spawn(tnr_self(), NULL, function, argument, &thread));
    return thread;
}

void join(tnr_thread *thread)
{
    assert_ok(tnr_thread_join(tnr_self(), thread, TNR_FOREVER, NULL));
}

static void *call_function(tnr_thread *self, void *function)
{
    (*(void (**)(tnr_thread *))function)(self);
    return NULL;
}

void elsewhere(void (*function)(tnr_thread *self))
{
    join(spawn(call_function, &function));
}

void collect(tnr_collection collection)
{
    assert_ok(tnr_collect(tnr_self(), collection));
}

void collect_to_the_end(tnr_collection collection)
{
    if (collection != TNR_COLLECT_CONCURRENT) {
        collect(collection);
        return;
    }
    /* One may be under way already. */
    for (uint64_t begun =
             tnr_get_statistics().concurrent_collections + tnr_get_statistics().is_collecting;
         ;) {
        tnr_statistics now = tnr_get_statistics();
        if (now.concurrent_collections > begun)
            return;
        if (!now.is_collecting && tnr_get_statistics().concurrent_collections <= begun)
            collect(collection);
        assert_ok(tnr_sleep_until(tnr_self(), tnr_after(TNR_MILLISECOND)));
    }
}

uint64_t collection_count(void)
{
    tnr_statistics statistics = tnr_get_statistics();
    return statistics.minor_collections + statistics.full_collections;
}

static void *wait_for(void *semaphore)
{
    require(sem_wait(semaphore) == 0);
    return NULL;
}

void await(tnr_thread *self, sem_t *semaphore)
{
    tnr_call_blocking(self, wait_for, semaphore);
}

void spin_until(atomic_bool *flag)
{
    while (!*flag)
        sched_yield();
}

uint64_t test_seed(void)
{
    const char *given = getenv("TEST_SEED");
    uint64_t seed = given ? strtoull(given, NULL, 10) : (uint64_t)time(NULL);
    printf("TEST_SEED=%" PRIu64 "\n", seed);
    fflush(stdout);
    return seed;
}

/* SplitMix64. */
uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

size_t resident_bytes(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtoul(strchr(line, ' '), NULL, 10) * (size_t)getpagesize();
}

void throw_interrupt(tnr_thread *self, void *value)
{
    tnr_throw(self, TAG, value);
    abort_test("a catch for the interrupt", __FILE__, __LINE__);
}

void send_interrupt(tnr_thread *target, tnr_interrupt_function *function, void *argument)
{
    assert_ok(tnr_interrupt(tnr_self(), tnr_thread_id_of(target), function, argument));
}

void *spin_forever(tnr_thread *self, void *started)
{
    (void)self;
    if (started)
        *(atomic_bool *)started = true;
    for (;;)
        __asm__ volatile("" : : : "memory");
}

int run_in_child(void (*function)(void), char *output, size_t size)
{
    int ends[2], status;
    require(pipe(ends) == 0);
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(ends[1], STDERR_FILENO);
        function();
        _exit(0);
    }
    close(ends[1]);
    FILE *from_child = fdopen(ends[0], "r");
    output[fread(output, 1, size - 1, from_child)] = '\0';
    fclose(from_child);
    require(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

bool is_under_sanitizer(void)
{
    return dlsym(RTLD_DEFAULT, "__asan_init") != NULL;
}

int start_one_worker(void **state)
{
    (void)state;
    start_with((tnr_options){.workers = 1});
    return 0;
}

int start_two_workers(void **state)
{
    (void)state;
    start_with((tnr_options){.workers = 2});
    return 0;
}

tnr_thread *spawn_with(tnr_fiber_options options, tnr_function *function, void *argument)
{
    tnr_thread *fiber;
    assert_ok(tnr_fiber_spawn(tnr_self(), &options, function, argument, &fiber));
    return fiber;
}

tnr_thread *spawn_fiber(tnr_function *function, void *argument)
{
    return spawn_with((tnr_fiber_options){0}, function, argument);
}

void in_fiber(void (*function)(tnr_thread *self))
{
    join(spawn_fiber(call_function, &function));
}

void *result_of(tnr_thread *thread)
{
    void *result;
    assert_ok(tnr_thread_join(tnr_self(), thread, TNR_FOREVER, &result));
    return result;
}

void cancel(tnr_thread *thread)
{
    assert_ok(tnr_terminate(tnr_self(), tnr_thread_id_of(thread)));
    require(tnr_thread_join(tnr_self(), thread, TNR_FOREVER, NULL) == TNR_TERMINATED);
}

size_t count_waits(const char *text)
{
    char waits[16 * KB];
    assert_ok(tnr_describe_waits(tnr_self(), waits, sizeof waits));
    size_t count = 0;
    for (const char *at = waits; (at = strstr(at, text)); at++)
        count++;
    return count;
}
