/* Each check prints what it finds, and counts it. */
#pragma once

#include "binary.h"

typedef struct {
    size_t errors, warnings;
} findings;

/* Plain calls that can collect, in functions that have marked ones. */
void check_calls(const binary *b, findings *found);

/* References that are used after a call that did not list them. */
void check_for_stale_references(const binary *b, const function *f, findings *found);
