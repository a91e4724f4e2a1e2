/* libgc's declarations, as its own build sees them. */
#pragma once

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#define GC_BUILD
#define GC_API extern __attribute__((visibility("default")))

#include <gc/gc.h>
#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <gc/javaxfc.h>

/* It exports these too, and clients declare them for themselves. */
GC_API GC_push_other_roots_proc GC_push_other_roots;
GC_API GC_abort_func GC_on_abort;
GC_API void GC_noop1(GC_word value);
GC_API void GC_incr_bytes_allocd(size_t bytes);
GC_API void GC_incr_bytes_freed(size_t bytes);
GC_API __attribute__((format(printf, 1, 2))) void GC_printf(const char *format, ...);
GC_API __attribute__((format(printf, 1, 2))) void GC_err_printf(const char *format, ...);
GC_API __attribute__((format(printf, 1, 2))) void GC_log_printf(const char *format, ...);
