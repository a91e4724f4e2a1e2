#include "binary.h"

#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define LARGEST_IMAGE ((size_t)1 << 40)

typedef struct {
    uintptr_t address;
    const char *name;
    size_t size;
} symbol;

typedef struct {
    uintptr_t address;
    const char *file;
    int number;
} source_line;

static binary loaded;
static Elf *elf;
static Dwarf *debugging;
static LIST(symbol) symbols, exports;
static LIST(source_line) lines;

void need_memory(bool got)
{
    if (!got)
        errx(EXIT_TROUBLE, "out of memory");
}

static void open_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        err(EXIT_TROUBLE, "cannot open %s", path);
    elf_version(EV_CURRENT);
    elf = S_ISREG(status.st_mode) ? elf_begin(file, ELF_C_READ_MMAP, NULL) : NULL;
    const ElfW(Ehdr) *header = elf ? elf64_getehdr(elf) : NULL;
    if (!header || header->e_machine != MACHINE)
        errx(EXIT_TROUBLE, "%s is not an ELF file for this processor", path);
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        errx(EXIT_TROUBLE, "%s is not an executable or a shared object: link it first", path);
}

static image lay_out(const char *path)
{
    size_t file_size, count = 0, extent = 0;
    const char *bytes = elf_rawfile(elf, &file_size);
    const ElfW(Phdr) *headers = elf64_getphdr(elf);
    if (!bytes || !headers || elf_getphdrnum(elf, &count) != 0)
        errx(EXIT_TROUBLE, "%s is damaged: %s", path, elf_errmsg(-1));
    for (const ElfW(Phdr) *h = headers; h < headers + count; h++) {
        if (h->p_offset > file_size || h->p_filesz > file_size - h->p_offset ||
            h->p_vaddr > LARGEST_IMAGE)
            errx(EXIT_TROUBLE, "%s is damaged or cut short: a segment is outside it", path);
        extent = h->p_vaddr + h->p_filesz > extent ? h->p_vaddr + h->p_filesz : extent;
    }
    char *base = mmap(NULL, extent + 1, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    need_memory(base != MAP_FAILED);
    for (const ElfW(Phdr) *h = headers; h < headers + count; h++)
        if (h->p_type == PT_LOAD)
            memcpy(base + h->p_vaddr, bytes + h->p_offset, h->p_filesz);
    return (image){(uintptr_t)base, headers, count};
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const symbol *)a)->name, ((const symbol *)b)->name);
}

static void read_symbols(uintptr_t bias)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        Elf_Data *table = header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM
                              ? elf_getdata(section, NULL)
                              : NULL;
        GElf_Sym entry;
        for (int i = 0; table && gelf_getsym(table, i, &entry); i++) {
            const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
            if (!name || GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF)
                continue;
            symbol found = {bias + entry.st_value, name, entry.st_size};
            need_memory(APPEND(symbols, found) &&
                        (header.sh_type != SHT_DYNSYM || APPEND(exports, found)));
        }
    }
    SORT(symbols);
    if (exports.count)
        qsort(exports.items, exports.count, sizeof(symbol), by_name);
}

uintptr_t address_of_symbol(const char *name)
{
    const symbol *found = exports.count ? bsearch(&(symbol){.name = name}, exports.items,
                                                  exports.count, sizeof(symbol), by_name)
                                        : NULL;
    return found ? found->address : 0;
}

static void read_lines(uintptr_t bias)
{
    debugging = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_Lines *table;
    size_t count;
    Dwarf_CU *unit = NULL;
    for (Dwarf_Off offset = 0; debugging && dwarf_next_lines(debugging, offset, &offset, &unit,
                                                             NULL, NULL, &table, &count) == 0;) {
        for (size_t i = 0; i < count; i++) {
            Dwarf_Line *line = dwarf_onesrcline(table, i);
            Dwarf_Addr address = 0;
            bool ends = true;
            int number = 0;
            dwarf_lineaddr(line, &address);
            dwarf_lineno(line, &number);
            dwarf_lineendsequence(line, &ends);
            if (!ends)
                need_memory(APPEND(
                    lines, (source_line){bias + address, dwarf_linesrc(line, NULL, NULL), number}));
        }
    }
    SORT(lines);
}

const char *symbol_at(uintptr_t address)
{
    const symbol *found = ITEM_AT(symbols, address);
    return found ? found->name : NULL;
}

const binary *load_binary(const char *path)
{
    open_file(path);
    loaded.module = (module){lay_out(path), .name_at = symbol_at};
    const char *trouble = tnr_module_open(&loaded.module);
    if (trouble)
        errx(EXIT_TROUBLE, "cannot read %s: %s", path, trouble);
    read_symbols(loaded.module.file.bias);
    read_lines(loaded.module.file.bias);
    for (size_t i = 0; i < loaded.module.tables.function_count; i++) {
        function f;
        need_memory(tnr_analyse(&loaded.module, i, &f) && APPEND(loaded.functions, f));
    }
    return &loaded;
}

const function *function_at(const binary *b, uintptr_t address)
{
    const function *f = ITEM_UP_TO(b->functions, address);
    return f && address < f->end ? f : NULL;
}

void print_place(uintptr_t address)
{
    const symbol *s = ITEM_UP_TO(symbols, address - 1);
    if (s && address - s->address <= s->size)
        printf("%s+%#" PRIxPTR, s->name, address - s->address);
    else
        printf("%#" PRIxPTR, address - loaded.module.file.bias);
    const source_line *line = ITEM_UP_TO(lines, address - 1);
    const function *f = function_at(&loaded, address - 1);
    if (line && line->file && line->number && f && line->address >= f->start)
        printf(" (%s:%d)", line->file, line->number);
}
