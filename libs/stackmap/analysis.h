/* From a module to the maps of its functions, one function at a time. */
#pragma once

#include "markers.h"
#include "unwind.h"

typedef struct {
    image file;
    unwind_tables tables;
    marker_list markers;
    import_list imports;
    /* Names the function at an address, where that matters: see tnr_copies_registers. May give
     * null. */
    const char *(*name_at)(uintptr_t address);
} module;

/* Takes a module with its first and last members set. Returns null, or why it cannot be read. Close
 * it either way. */
const char *tnr_module_open(module *m);
void tnr_module_close(module *m);

/* A call, or a jump out of the function. */
typedef struct {
    uintptr_t next, target; /* the second is zero unless it is direct */
    const char *name;       /* of what it leads to, or null */
    bool is_jump, is_indirect;
} call;

typedef struct {
    uintptr_t return_address;
    const marker *last;
    const char *flaw; /* null if it is exact */
    tnr_frame_map map;
} site;

typedef struct {
    uintptr_t start, end;
    row_list rows;
    LIST(call) calls;
    LIST(site) sites;
    LIST(tnr_frame_slot) slots;
    LIST(uintptr_t) named; /* addresses, any of which may be a table of jumps */
    bool exposes_frame, copies_registers, is_undecodable, jumps_by_table;
} function;

/* False if there is no memory. Free it either way. */
bool tnr_analyse(const module *m, size_t number, function *f);
void tnr_function_free(function *f);

/* Takes no lock and no memory. */
const tnr_frame_map *tnr_map_at(const function *f, uintptr_t address, bool is_return);

/* Whether a function of this name keeps the callers' registers, to put them back later. */
bool tnr_copies_registers(const char *name);
