#include "platform/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tenure/fiber.h>

#include "platform/cpu.h"

static _Thread_local error_state threads_error;
_Thread_local error_state *tnr_fibers_error;

error_state *tnr_last_error(void)
{
    error_state *fibers = CPU_THREAD_LOCAL(tnr_fibers_error);
    return fibers ? fibers : &threads_error;
}

__attribute__((noinline)) int *tnr_errno_address(void)
{
    __asm__ volatile("" : : : "memory"); /* or the compiler would find this function constant too */
    return __errno_location();
}

tnr_status tnr_error(void)
{
    return tnr_last_error()->status;
}

const char *tnr_error_message(void)
{
    return tnr_error() == TNR_OK ? "no error" : tnr_last_error()->message;
}

tnr_status tnr_fail(tnr_status status, const char *format, ...)
{
    char message[MESSAGE_SIZE]; /* an argument may be the last message itself */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(tnr_last_error()->message, message, sizeof message);
    tnr_last_error()->status = status;
    return status;
}

void tnr_print_line(const char *format, ...)
{
    char line[MESSAGE_SIZE + 64] = "tenure: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length] = '\n';
    ssize_t written = write(STDERR_FILENO, line, length + 1);
    (void)written; /* there is nowhere else to report to */
}

void tnr_abort(void)
{
    abort();
}
