#include "image/imports.h"
#include "base/arch.h"
#include "base/notices.h"
#include "common/system.h"
#include <sys/auxv.h>
#include <sys/mman.h>

enum { SPECIAL_CONVENTION = 0x80 }; /* on arm64; it keeps registers that our wrappers do not */

/* A read-only page that is writable for the moment. Neighbouring slots share it. */
struct opened_page {
    uintptr_t address;
    int protection;
};

static int protection_at(const struct module *module, uintptr_t address, uintptr_t page_size)
{
    int protection = PROT_NONE;
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        uintptr_t start = module->bias + header->p_vaddr, end = start + header->p_memsz;
        if (header->p_type == PT_GNU_RELRO && address >= (start & -page_size) && address < (end & -page_size))
            return PROT_READ;
        if (header->p_type == PT_LOAD && address >= start && address < end)
            protection = PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0) |
                         (header->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void close_page(struct opened_page *page)
{
    if (page->address)
        SYS(mprotect, page->address, 1, page->protection);
    page->address = 0;
}

static bool store(const struct module *module, struct opened_page *page, uintptr_t *slot, uintptr_t value)
{
    uintptr_t page_size = getauxval(AT_PAGESZ), address = (uintptr_t)slot & -page_size;
    int protection = protection_at(module, (uintptr_t)slot, page_size);
    if (!(protection & PROT_WRITE) && page->address != address) {
        close_page(page);
        if (protection == PROT_NONE || SYS(mprotect, address, 1, protection | PROT_WRITE) < 0) {
            notice("library calls from %s are not counted: its memory cannot be made writable", module->path);
            return false;
        }
        *page = (struct opened_page){address, protection};
    }
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    return true;
}

static bool describe(const struct module *module, const ElfW(Rela) * relocation, struct import *import)
{
    const ElfW(Sym) *symbol = relocation_symbol(&module->dynamic, relocation);
    unsigned type = ELF64_R_TYPE(relocation->r_info), kind = ELF64_ST_TYPE(symbol->st_info);
    uintptr_t slot = module->bias + relocation->r_offset;
    if ((type != CALL_SLOT && type != GOT_SLOT && type != DATA_SLOT) || relocation->r_addend ||
        !symbol->st_name || slot < module->low || slot >= module->high || slot % sizeof slot)
        return false;
    if (kind != STT_FUNC && kind != STT_GNU_IFUNC &&
        !(kind == STT_NOTYPE && (type == CALL_SLOT || is_shim_code(*(uintptr_t *)slot))))
        return false;
#ifdef __aarch64__
    if (symbol->st_other & SPECIAL_CONVENTION)
        return false;
#endif
    *import = (struct import){module,
                              module->dynamic.strings + symbol->st_name,
                              (uintptr_t *)slot,
                              (size_t)(relocation - module->dynamic.calls),
                              type == CALL_SLOT,
                              type == DATA_SLOT,
                              false};
    import->is_lazy = import->is_call && !module->dynamic.is_bound && *import->slot >= module->low &&
                      *import->slot < module->high;
    return *import->slot;
}

static void patch_table(const struct module *module, ElfW(Rela) * relocations, size_t count,
                        import_replacer *replace)
{
    struct opened_page slot_page = {0}, relocation_page = {0};
    for (ElfW(Rela) *relocation = relocations; relocation < relocations + count; relocation++) {
        struct import import;
        uintptr_t *resolved = NULL,
                  replacement = describe(module, relocation, &import) ? replace(&import, &resolved) : 0;
        /* Left to the loader, binding follows its rules of scope, version and IFUNC exactly. */
        if (replacement &&
            (!resolved ||
             store(module, &relocation_page, &relocation->r_offset, (uintptr_t)resolved - module->bias)) &&
            store(module, &slot_page, import.slot, replacement) && !import.is_data)
            module_note_change(module, import.slot);
    }
    close_page(&slot_page);
    close_page(&relocation_page);
}

void patch_imports(const struct module *module, import_replacer *replace)
{
    if (!module->dynamic.symbols)
        return;
    patch_table(module, module->dynamic.calls, module->dynamic.call_count, replace);
    patch_table(module, module->dynamic.pointers, module->dynamic.pointer_count, replace);
}
