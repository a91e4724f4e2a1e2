/* The one file that is being checked. Failures end the program. */
#pragma once

#include "analysis.h"

typedef struct {
    module module;
    LIST(function) functions; /* in the order of the unwind tables */
} binary;

enum {
    EXIT_MISTAKES = 1,
    EXIT_TROUBLE = 2
};

/* Loads and analyses all of it. */
const binary *load_binary(const char *path);

/* Null if there is none. */
const function *function_at(const binary *b, uintptr_t address);
const char *symbol_at(uintptr_t address);

/* Zero if the file does not export it. */
uintptr_t address_of_symbol(const char *name);

/* Prints an address as a place in a function, and the line of the instruction before it if that is
 * known. */
void print_place(uintptr_t address);

/* Ends the program unless it is true. */
void need_memory(bool got);
