#include "platform/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "platform/numbers.h"

typedef struct {
    uintptr_t address, low, high;
} module_search;

static int match_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    module_search *search = data;
    bool contains = false;
    search->low = UINTPTR_MAX;
    search->high = 0;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        contains |= search->address - start < segment->p_memsz;
        if (segment->p_flags & PF_X) {
            search->low = min_size(search->low, start);
            search->high = max_size(search->high, start + segment->p_memsz);
        }
    }
    return contains && search->high;
}

bool tnr_module_code(const void *address, memory_range *code)
{
    module_search search = {.address = (uintptr_t)address};
    bool found = dl_iterate_phdr(match_module, &search);
    *code = (memory_range){(char *)search.low, (char *)search.high};
    return found;
}

bool tnr_code_has_malloc(memory_range code)
{
    char *address = (char *)malloc;
    if (address < code.low || address >= code.high)
        return false;
    /* An executable that is not position-independent may have only a stub there. */
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    return !dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
           symbol->st_shndx != SHN_UNDEF;
}
