/* Each check prints the mistakes that it finds, and returns how many. */
#pragma once

#include "binary.h"

/* Plain calls that can collect, in functions that have marked ones. */
size_t check_calls(const binary *b);

/* References that are used after a call that did not list them. */
size_t check_for_stale_references(const binary *b, const function *f);
