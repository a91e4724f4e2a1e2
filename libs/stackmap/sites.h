/* Finding where a marked call's references are while it is under way. */
#pragma once

#include "markers.h"
#include "unwind.h"

enum {
    MOST_REFERENCES = 32
};

typedef struct {
    const marker *last; /* null if the call is not a marked one */
    const char *flaw;   /* null if it is exact */
    tnr_frame_slot slots[MOST_REFERENCES];
} site_reading;

/* Decodes from a return address to the call's last marker. `frame` is the layout at the call. */
void tnr_read_site(const image *file, const marker_list *markers, uintptr_t return_address,
                   const tnr_frame_map *frame, site_reading *reading);
