/* A module's unwind tables, through libdw. */
#pragma once

#include <elfutils/libdw.h>

#include <tenure/frames.h>

#include "machine.h"

typedef struct {
    const image *file;
    uintptr_t header; /* the index of functions is relative to it */
    size_t function_count;
    char *copy;
    Elf *elf;
    Dwarf_CFI *frames;
} unwind_tables;

/* False if there are none that can be read. Close them either way. */
bool tnr_unwind_open(unwind_tables *tables, const image *file);
void tnr_unwind_close(unwind_tables *tables);

/* Functions are numbered in the order of their addresses. A cold part counts as one. */
uintptr_t tnr_function_start(const unwind_tables *tables, size_t number);

/* The last that starts at or below an address, or SIZE_MAX. */
size_t tnr_function_up_to(const unwind_tables *tables, uintptr_t address);

/* Whether an exception can land in it. */
bool tnr_has_landing_pads(const unwind_tables *tables, size_t number);

/* The frame's layout from an address on. Its form is at most conservative. */
typedef struct {
    uintptr_t start;
    tnr_frame_map map;
    tnr_saved_register saved[MOST_SAVED];
} frame_row;

typedef LIST(frame_row) row_list;

/* Returns where the function ends, or zero if there is no memory. */
uintptr_t tnr_read_rows(const unwind_tables *tables, size_t number, row_list *rows);
