/* An executable or shared object, laid out as the loader does. It needs no section header or symbol
 * table, and no file, which may have been replaced since it was loaded. Addresses are those in this
 * process, and every read is checked against the segments. */
#pragma once

#include <link.h>

#include "list.h"

typedef struct {
    uintptr_t bias;
    const ElfW(Phdr) * headers;
    size_t header_count;
} image;

typedef struct {
    uintptr_t low, high;
} address_range;

/* From an address to the end of what its segment has from the file; empty if it is in none. */
address_range tnr_image_from(const image *file, uintptr_t address);

/* False unless all of it is there. */
bool tnr_image_read(const image *file, uintptr_t address, void *copy, size_t size);

/* Null unless it ends in its segment. */
const char *tnr_image_string(const image *file, uintptr_t address);

/* The first segment of a type, with all of these flags; or empty. */
address_range tnr_image_segment(const image *file, uint32_t type, uint32_t flags);

/* The contents of a note; or empty. */
address_range tnr_image_note(const image *file, const char *name);

/* A word that the loader fills with a symbol's address. */
typedef struct {
    uintptr_t address;
    const char *name;
} import;

typedef LIST(import) import_list;

/* Sorted. False if there is no memory. */
bool tnr_image_imports(const image *file, import_list *imports);
