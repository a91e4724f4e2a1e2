#include "markers.h"

#include <string.h>

typedef struct {
    int32_t address;
    uint8_t index, type;
    uint16_t argument_words;
} record_head;

bool tnr_read_markers(const image *file, marker_list *markers)
{
    address_range note = tnr_image_note(file, "Tenure");
    int32_t bounds[2];
    if (!note.low)
        return true;
    if (!tnr_image_read(file, note.low, bounds, sizeof bounds))
        return false;
    uintptr_t at = note.low + (uintptr_t)bounds[0],
              end = note.low + sizeof *bounds + (uintptr_t)bounds[1];
    while (at < end) {
        record_head head;
        const char *operand = tnr_image_string(file, at + sizeof head);
        if (!operand || !tnr_image_read(file, at, &head, sizeof head) || head.type > TNR_VALUE ||
            !APPEND(*markers, (marker){at + (uintptr_t)head.address, at, operand,
                                       head.argument_words, head.index, head.type}))
            return false;
        at += sizeof head + strlen(operand) + 1;
    }
    SORT(*markers);
    return true;
}
