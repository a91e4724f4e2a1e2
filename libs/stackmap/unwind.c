#include "unwind.h"

#include <dwarf.h>
#include <string.h>

/* The start of .eh_frame_hdr, in the encodings that every linker uses. */
typedef struct {
    uint8_t version, encodings[3];
    int32_t frames;
    uint32_t count;
} index_head;

typedef struct {
    int32_t start, description;
} index_entry;

typedef struct {
    ElfW(Ehdr) file;
    ElfW(Phdr) segment;
} elf_head;

/* libdw reads files, so it is given a small one that has nothing but the tables. */
static bool copy_into_file(unwind_tables *tables, address_range index, uintptr_t frames)
{
    address_range copied = tnr_image_from(tables->file, frames < index.low ? frames : index.low);
    size_t size = copied.high - copied.low, offset = sizeof(elf_head) + copied.low % WORD;
    if (copied.high < index.high || frames >= copied.high ||
        !(tables->copy = calloc(1, offset + size)))
        return false;
    *(elf_head *)tables->copy = (elf_head){
        .file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 ET_DYN,
                 MACHINE,
                 EV_CURRENT,
                 .e_phoff = offsetof(elf_head, segment),
                 .e_ehsize = sizeof(ElfW(Ehdr)),
                 .e_phentsize = sizeof(ElfW(Phdr)),
                 .e_phnum = 1},
        .segment = {.p_type = PT_GNU_EH_FRAME,
                    .p_offset = offset + index.low - copied.low,
                    .p_vaddr = index.low,
                    .p_filesz = index.high - index.low}};
    tnr_image_read(tables->file, copied.low, tables->copy + offset, size);
    elf_version(EV_CURRENT);
    tables->elf = elf_memory(tables->copy, offset + size);
    return tables->elf && (tables->frames = dwarf_getcfi_elf(tables->elf));
}

bool tnr_unwind_open(unwind_tables *tables, const image *file)
{
    static const uint8_t usual[] = {DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    address_range index = tnr_image_segment(file, PT_GNU_EH_FRAME, 0);
    *tables = (unwind_tables){file, .header = index.low};
    index_head head;
    if (index.high - index.low < sizeof head ||
        !tnr_image_read(file, index.low, &head, sizeof head) || head.version != 1 ||
        memcmp(head.encodings, usual, sizeof usual) != 0 ||
        head.count > (index.high - index.low - sizeof head) / sizeof(index_entry) ||
        !copy_into_file(tables, index,
                        index.low + offsetof(index_head, frames) + (uintptr_t)head.frames))
        return false;
    tables->function_count = head.count;
    return true;
}

void tnr_unwind_close(unwind_tables *tables)
{
    if (tables->frames)
        dwarf_cfi_end(tables->frames);
    elf_end(tables->elf);
    free(tables->copy);
    *tables = (unwind_tables){0};
}

static index_entry entry_of(const unwind_tables *tables, size_t number)
{
    index_entry entry;
    memcpy(&entry, (const char *)tables->header + sizeof(index_head) + number * sizeof entry,
           sizeof entry);
    return entry;
}

uintptr_t tnr_function_start(const unwind_tables *tables, size_t number)
{
    return number < tables->function_count
               ? tables->header + (uintptr_t)entry_of(tables, number).start
               : UINTPTR_MAX;
}

size_t tnr_function_up_to(const unwind_tables *tables, uintptr_t address)
{
    size_t found = 0;
    for (size_t step = (size_t)1 << 31; step; step /= 2)
        if (tnr_function_start(tables, found + step - 1) <= address)
            found += step;
    return found - 1;
}

bool tnr_has_landing_pads(const unwind_tables *tables, size_t number)
{
    /* A description has its length and the way back to its common part. That has its length, its id
     * and its version, and then letters, of which P stands for a personality. */
    uintptr_t link = tables->header + (uintptr_t)entry_of(tables, number).description + 4;
    uint32_t back;
    const char *letters = tnr_image_read(tables->file, link, &back, sizeof back)
                              ? tnr_image_string(tables->file, link - back + 9)
                              : NULL;
    return !letters || strchr(letters, 'P');
}

enum {
    NOT_SAVED = 1,
    NOT_UNDERSTOOD
};

/* One of those, or else where it is saved. */
static int64_t offset_of(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *steps;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &steps, &count) != 0)
        return NOT_UNDERSTOOD;
    if (!count)
        return NOT_SAVED;
    int64_t offset =
        count == 2 && steps[0].atom == DW_OP_call_frame_cfa && steps[1].atom == DW_OP_plus_uconst
            ? (int64_t)steps[1].number
            : 0;
    return offset < 0 && offset > INT16_MIN && offset % WORD == 0 ? offset : NOT_UNDERSTOOD;
}

static tnr_frame_form describe(Dwarf_Frame *frame, frame_row *row)
{
    Dwarf_Op *rule;
    size_t count;
    int64_t return_address = offset_of(frame, RETURN_ADDRESS);
    if (return_address == NOT_SAVED)
        return TNR_FRAME_OUTERMOST;
    if (return_address != -WORD || dwarf_frame_cfa(frame, &rule, &count) != 0 || count != 1 ||
        rule->atom != DW_OP_bregx ||
        (rule->number != STACK_POINTER && rule->number != FRAME_POINTER) ||
        rule->number2 > INT32_MAX)
        return TNR_FRAME_UNREADABLE;
    row->map.is_from_frame_pointer = rule->number == FRAME_POINTER;
    row->map.size = (uint32_t)rule->number2;
    uint64_t used_words = 1;
    for (uint16_t number = 0; number < (uint16_t)REGISTERS; number++) {
        int64_t offset = CALLEE_SAVED >> number & 1 ? offset_of(frame, number) : NOT_SAVED;
        if (offset == NOT_UNDERSTOOD)
            return TNR_FRAME_UNREADABLE;
        if (offset == NOT_SAVED)
            continue;
        row->saved[row->map.saved_count++] = (tnr_saved_register){number, (int16_t)offset};
        used_words |= -offset / WORD <= MOST_SAVED + 1 ? UINT64_C(1) << (-offset / WORD - 1) : 0;
    }
    row->map.linkage_size = (uint16_t)(__builtin_ctzll(~used_words) * WORD);
    return TNR_FRAME_CONSERVATIVE;
}

uintptr_t tnr_read_rows(const unwind_tables *tables, size_t number, row_list *rows)
{
    uintptr_t at = tnr_function_start(tables, number),
              limit = tnr_function_start(tables, number + 1);
    for (Dwarf_Frame *frame; at < limit && dwarf_cfi_addrframe(tables->frames, at, &frame) == 0;) {
        Dwarf_Addr end;
        bool is_signal;
        dwarf_frame_info(frame, NULL, &end, &is_signal);
        frame_row row = {.start = at};
        row.map.form = (uint8_t)(is_signal ? TNR_FRAME_SIGNAL : describe(frame, &row));
        free(frame);
        if (end <= at)
            break;
        if (!APPEND(*rows, row))
            return 0;
        at = end;
    }
    FOR_EACH_ITEM (row, *rows)
        row->map.saved = row->saved;
    return at < limit ? at : limit;
}
