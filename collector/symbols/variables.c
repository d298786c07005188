#include "symbols/variables.h"
#include "base/memory.h"
#include <inttypes.h>
#include <string.h>

static char *name_in(const struct elf_file *file, const char *section, uint64_t address)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *data = elf_file_contents(file, section, &header);
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        uint64_t offset = address - symbol.st_value;
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF ||
            offset >= symbol.st_size)
            continue;
        const char *stored = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (!stored || !*stored)
            continue;
        char *plain = xasprintf("%.*s", (int)strcspn(stored, "@"), stored), *name = symbols_demangle(plain);
        char *whole = offset ? xasprintf("%s+0x%" PRIx64, name, offset) : xstrdup(name);
        free(plain);
        free(name);
        return whole;
    }
    return NULL;
}

char *module_name_variable(const struct module *module, uint64_t address)
{
    return name_in(&module->binary, ".symtab", address)
               ?: name_in(&module->debug, ".symtab", address) ?: name_in(&module->binary, ".dynsym", address);
}
