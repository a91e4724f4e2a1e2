/* Options, from the client's struct, the environment and the defaults. */
#pragma once

#include <tenure/runtime.h>

/* `given` may be null. */
tnr_status tnr_options_resolve(const tnr_options *given, tnr_options *options);

/* A number too large becomes SIZE_MAX, which no option allows. */
bool tnr_parse_number(const char *text, bool with_unit, size_t *value);
