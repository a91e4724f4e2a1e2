/* The records that a module's macros have left. <tenure/markers.h> has their format. */
#pragma once

#include <tenure/kind.h>

#include "image.h"

typedef struct {
    uintptr_t address;
    uintptr_t record;
    const char *operand;
    uint16_t argument_words;
    uint8_t index; /* or, in the last of a call, the count */
    uint8_t type;  /* TNR_RAW in the last */
} marker;

typedef LIST(marker) marker_list;

/* Sorted. False if there is no memory, or they are damaged. */
bool tnr_read_markers(const image *file, marker_list *markers);
