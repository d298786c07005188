#include "image/symbols.h"
#include "common/system.h"
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

struct elf_file {
    const uint8_t *bytes;
    size_t size;
    const ElfW(Sym) * symbols;
    const char *strings;
    size_t symbol_count, string_size;
};

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

static bool find_table(struct elf_file *file, uint32_t type)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file->bytes;
    if (!holds(file, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr))))
        return false;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(file->bytes + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        const ElfW(Shdr) *strings = &sections[table->sh_link < header->e_shnum ? table->sh_link : 0];
        if (table->sh_type != type || !holds(file, table->sh_offset, table->sh_size) || !strings->sh_size ||
            !holds(file, strings->sh_offset, strings->sh_size) ||
            file->bytes[strings->sh_offset + strings->sh_size - 1])
            continue;
        file->symbols = (const ElfW(Sym) *)(file->bytes + table->sh_offset);
        file->symbol_count = table->sh_size / sizeof(ElfW(Sym));
        file->strings = (const char *)file->bytes + strings->sh_offset;
        file->string_size = strings->sh_size;
        return true;
    }
    return false;
}

static bool open_table(struct elf_file *file, const char *path, uint32_t type)
{
    struct stat status = {0};
    long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), address = -1;
    if (fd < 0)
        return false;
    if (SYS(fstat, fd, &status) == 0 && (size_t)status.st_size >= sizeof(ElfW(Ehdr)))
        address = SYS(mmap, NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    SYS(close, fd);
    if (address < 0)
        return false;
    *file = (struct elf_file){.bytes = (const uint8_t *)address, .size = (size_t)status.st_size};
    if (find_table(file, type))
        return true;
    unmap_memory((void *)address, file->size);
    return false;
}

static bool open_best_table(struct elf_file *file, const struct module *module)
{
    char by_id[128] = "/usr/lib/debug/.build-id/", beside[PATH_MAX + 8];
    for (size_t i = 0; i < module->build_id_size; i++)
        snprintf(by_id + strlen(by_id), 12, "%02x%s%s", module->build_id[i], i ? "" : "/",
                 i + 1 < module->build_id_size ? "" : ".debug");
    snprintf(beside, sizeof beside, "%s.debug", module->path);
    return open_table(file, module_readable_path(module), SHT_SYMTAB) ||
           (module->build_id_size && open_table(file, by_id, SHT_SYMTAB)) ||
           open_table(file, beside, SHT_SYMTAB) || open_table(file, module_readable_path(module), SHT_DYNSYM);
}

void symbols_visit(const struct module *module, symbol_visitor *visit, void *context)
{
    struct elf_file file;
    if (!open_best_table(&file, module))
        return;
    /* A non-PIE executable's address for a library's function is that of an undefined symbol. */
    for (const ElfW(Sym) *symbol = file.symbols; symbol < file.symbols + file.symbol_count; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value &&
            symbol->st_name < file.string_size)
            visit(symbol, file.strings + symbol->st_name, file.symbol_count, context);
    unmap_memory((void *)file.bytes, file.size);
}
