#include "messages.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int log_descriptor = STDERR_FILENO;

/* A stopped thread may hold the locks of stdio, and libc's write may act on a cancellation. */
static __attribute__((format(printf, 2, 0))) void print(int descriptor, const char *format,
                                                        va_list arguments)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    syscall(SYS_write, descriptor, text, strlen(text));
}

#define PRINTER(name, descriptor)             \
    void name(const char *format, ...)        \
    {                                         \
        va_list arguments;                    \
        va_start(arguments, format);          \
        print(descriptor, format, arguments); \
        va_end(arguments);                    \
    }

PRINTER(GC_printf, STDOUT_FILENO)
PRINTER(GC_err_printf, STDERR_FILENO)
PRINTER(GC_log_printf, log_descriptor)

void GC_set_log_fd(int descriptor)
{
    log_descriptor = descriptor;
}

static void print_warning(char *format, GC_word argument)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    GC_err_printf(format, argument);
#pragma GCC diagnostic pop
}

void GC_ignore_warn_proc(char *format, GC_word argument)
{
    (void)format, (void)argument;
}

static _Atomic GC_warn_proc warn_proc = print_warning;

void GC_set_warn_proc(GC_warn_proc function)
{
    warn_proc = function;
}

GC_warn_proc GC_get_warn_proc(void)
{
    return warn_proc;
}

void layer_warn(const char *format, GC_word argument)
{
    GC_get_warn_proc()((char *)format, argument);
}

static void print_cause(const char *message)
{
    if (message)
        GC_err_printf("tenure: %s\n", message);
}

GC_abort_func GC_on_abort = print_cause;

void layer_abort(const char *message)
{
    GC_on_abort(message);
    abort();
}

void GC_abort_on_oom(void)
{
    print_cause("out of memory");
    GC_on_abort(NULL);
    exit(EXIT_FAILURE);
}
