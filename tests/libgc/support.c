#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

_Atomic long deaths;

void abort_test(const char *condition, const char *file, int line)
{
    printf("%s:%d: failed: %s\n", file, line, condition);
    fflush(stdout);
    _exit(1);
}

void run_on_both(void **test)
{
    fflush(stdout);
    pid_t child = fork();
    if (!child) {
        signal(SIGSEGV, SIG_DFL); /* cmocka would go on to the next test */
        ((void (*)(void))(uintptr_t)*test)();
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

void run_on_tenure(void **test)
{
    /* Ours lacks this, which no header declares. */
    if (dlsym(RTLD_DEFAULT, "GC_arrays"))
        skip();
    run_on_both(test);
}

node *new_node(node *next, long value)
{
    node *n = GC_MALLOC(sizeof *n);
    require(n && !n->next && !n->value);
    *n = (node){next, value};
    return n;
}

node *make_list(long length)
{
    node *list = NULL;
    for (long i = 0; i < length; i++)
        list = new_node(list, i);
    return list;
}

bool is_list(const node *list, long length)
{
    for (; list && list->value == length - 1; list = list->next)
        length--;
    return !list && !length;
}

void make_garbage(size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(node); i++)
        new_node(NULL, -1);
}

void make_garbage_for(GC_word collections)
{
    for (GC_word first = GC_get_gc_no(); GC_get_gc_no() < first + collections;)
        make_garbage(4 * KB);
    make_garbage(MB / 4);
}

void collect(void)
{
    GC_gcollect();
    make_garbage(MB / 4);
    GC_invoke_finalizers();
}

static void *call(void *function)
{
    ((void (*)(void))(uintptr_t)function)();
    return NULL;
}

void elsewhere(void (*function)(void))
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, call, (void *)(uintptr_t)function) == 0);
    require(pthread_join(thread, NULL) == 0);
}

static void count_death(void *object, void *data)
{
    (void)object, (void)data;
    deaths++;
}

node *new_watched(long value)
{
    node *n = new_node(NULL, value);
    GC_register_finalizer_no_order(n, count_death, NULL, NULL, NULL);
    return n;
}

const char *stderr_of(void (*function)(void))
{
    static char text[4096];
    int file = memfd_create("stderr", 0), saved = dup(STDERR_FILENO);
    require(dup2(file, STDERR_FILENO) >= 0);
    function();
    require(dup2(saved, STDERR_FILENO) >= 0);
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    require(length >= 0);
    text[length] = '\0';
    return text;
}
