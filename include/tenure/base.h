/* The annotations that the other headers use. */
#ifndef TENURE_BASE_H
#define TENURE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TNR_BEGIN_DECLARATIONS extern "C" {
#define TNR_END_DECLARATIONS }
#else
#define TNR_BEGIN_DECLARATIONS
#define TNR_END_DECLARATIONS
#endif

#define TNR_API __attribute__((visibility("default")))
#define TNR_COLD __attribute__((cold))

/* Always inlined into callers. The library also exports each of these functions. */
#ifndef TNR_INLINE
#define TNR_INLINE extern inline __attribute__((gnu_inline, always_inline)) TNR_API
#endif

#define TNR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TNR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* A name for a macro's variable that a nested use of the macro does not shadow. */
#define TNR_UNIQUE_(stem) TNR_JOIN_(stem, __COUNTER__)
#define TNR_JOIN_(a, b) TNR_JOIN_NOW_(a, b)
#define TNR_JOIN_NOW_(a, b) a##b

/* Keeps memory accesses in program order, as a signal handler on this thread sees them. */
#define TNR_SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#endif
