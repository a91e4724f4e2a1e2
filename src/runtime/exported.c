/* Each inline function of the headers, as a symbol for callers that have no C compiler. */
#define TNR_INLINE TNR_API

/* Their definitions are their only declarations. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#include <tenure/tenure.h>
