/* Warnings and fatal errors, through the client's functions. */
#pragma once

#include "interface.h"

/* The format has at most one conversion, of a word. */
void layer_warn(const char *format, GC_word argument);

_Noreturn void layer_abort(const char *message);
