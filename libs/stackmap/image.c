#include "image.h"

#include <string.h>

#define FOR_EACH_HEADER(header, file)                \
    for (const ElfW(Phdr) *header = (file)->headers; \
         header < (file)->headers + (file)->header_count; header++)

static address_range range_of(const image *file, const ElfW(Phdr) * header)
{
    return (address_range){file->bias + header->p_vaddr,
                           file->bias + header->p_vaddr + header->p_filesz};
}

address_range tnr_image_from(const image *file, uintptr_t address)
{
    FOR_EACH_HEADER (header, file) {
        address_range segment = range_of(file, header);
        if (header->p_type == PT_LOAD && header->p_flags & PF_R && address >= segment.low &&
            address < segment.high)
            return (address_range){address, segment.high};
    }
    return (address_range){address, address};
}

/* A sanitizer's red zones are part of a segment too. */
__attribute__((no_sanitize_address)) bool tnr_image_read(const image *file, uintptr_t address,
                                                         void *copy, size_t size)
{
    if (tnr_image_from(file, address).high - address < size)
        return false;
    for (size_t i = 0; i < size; i++)
        ((char *)copy)[i] = ((const volatile char *)address)[i];
    return true;
}

const char *tnr_image_string(const image *file, uintptr_t address)
{
    size_t left = tnr_image_from(file, address).high - address;
    return left && strnlen((const char *)address, left) < left ? (const char *)address : NULL;
}

address_range tnr_image_segment(const image *file, uint32_t type, uint32_t flags)
{
    FOR_EACH_HEADER (header, file)
        if (header->p_type == type && (header->p_flags & flags) == flags)
            return range_of(file, header);
    return (address_range){0};
}

static uintptr_t aligned(uintptr_t address, uintptr_t alignment)
{
    return (address + alignment - 1) & -alignment;
}

address_range tnr_image_note(const image *file, const char *name)
{
    FOR_EACH_HEADER (header, file) {
        address_range notes =
            header->p_type == PT_NOTE ? range_of(file, header) : (address_range){0};
        uintptr_t alignment = header->p_align == 8 ? 8 : 4;
        for (ElfW(Nhdr) note;
             notes.low < notes.high && tnr_image_read(file, notes.low, &note, sizeof note);) {
            const char *found = tnr_image_string(file, notes.low + sizeof note);
            uintptr_t contents = aligned(notes.low + sizeof note + note.n_namesz, alignment);
            if (found && note.n_namesz && strcmp(found, name) == 0)
                return (address_range){contents, contents + note.n_descsz};
            notes.low = aligned(contents + note.n_descsz, alignment);
        }
    }
    return (address_range){0};
}

static uintptr_t dynamic_entry(const image *file, ElfW(Sxword) tag)
{
    address_range entries = tnr_image_segment(file, PT_DYNAMIC, 0);
    for (ElfW(Dyn) entry;
         entries.low < entries.high && tnr_image_read(file, entries.low, &entry, sizeof entry);
         entries.low += sizeof entry)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

/* The loader adds the bias to some modules' entries. */
static uintptr_t dynamic_address(const image *file, ElfW(Sxword) tag)
{
    uintptr_t address = dynamic_entry(file, tag);
    return tnr_image_from(file, address).high > address ? address : address + file->bias;
}

static bool add_imports(const image *file, ElfW(Sxword) table, ElfW(Sxword) size,
                        import_list *imports)
{
    uintptr_t symbols = dynamic_address(file, DT_SYMTAB), names = dynamic_address(file, DT_STRTAB);
    uintptr_t at = dynamic_address(file, table), end = at + dynamic_entry(file, size);
    for (ElfW(Rela) relocation;
         at < end && tnr_image_read(file, at, &relocation, sizeof relocation);
         at += sizeof relocation) {
        ElfW(Sym) symbol;
        size_t index = ELF64_R_SYM(relocation.r_info);
        const char *name =
            index && tnr_image_read(file, symbols + index * sizeof symbol, &symbol, sizeof symbol)
                ? tnr_image_string(file, names + symbol.st_name)
                : NULL;
        if (name && !APPEND(*imports, (import){file->bias + relocation.r_offset, name}))
            return false;
    }
    return true;
}

bool tnr_image_imports(const image *file, import_list *imports)
{
    bool whole = add_imports(file, DT_RELA, DT_RELASZ, imports) &&
                 add_imports(file, DT_JMPREL, DT_PLTRELSZ, imports);
    SORT(*imports);
    return whole;
}
