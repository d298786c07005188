/* A loaded module's dynamic section. dlsym() would allocate, take locks and clear the program's dlerror(). */
#ifndef PMCB_DYNAMIC_H
#define PMCB_DYNAMIC_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct dynamic {
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *old_hash;
    ElfW(Rela) * calls, *pointers; /* the relocations of the PLT, and the others that name a symbol */
    size_t call_count, pointer_count;
    bool is_bound; /* nothing in it is bound lazily */
};

void dynamic_read(struct dynamic *dynamic, uintptr_t bias, const ElfW(Phdr) * header);

/* A symbol that it defines, of any version, or NULL. */
const ElfW(Sym) * dynamic_find(const struct dynamic *dynamic, const char *name);

bool dynamic_imports(const struct dynamic *dynamic, const char *name);

static inline const ElfW(Sym) *
    relocation_symbol(const struct dynamic *dynamic, const ElfW(Rela) * relocation)
{
    return &dynamic->symbols[ELF64_R_SYM(relocation->r_info)];
}

#endif
