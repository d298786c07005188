/* A loaded module's dynamic section. dlsym() would allocate, take locks and clear the program's dlerror(). */
#ifndef PMCB_DYNAMIC_H
#define PMCB_DYNAMIC_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __x86_64__
#define RELOCATION(x86_64, aarch64) R_X86_64_##x86_64
#else
#define RELOCATION(x86_64, aarch64) R_AARCH64_##aarch64
#endif

enum {
    CALL_SLOT = RELOCATION(JUMP_SLOT, JUMP_SLOT),
    GOT_SLOT = RELOCATION(GLOB_DAT, GLOB_DAT),
    DATA_SLOT = RELOCATION(64, ABS64),
};

struct dynamic {
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *old_hash;
    const ElfW(Half) * versions;
    uintptr_t *call_slots;         /* begins with what lazy binding needs */
    ElfW(Rela) * calls, *pointers; /* the relocations of the PLT, and the others that name a symbol */
    size_t call_count, pointer_count, relative_count; /* the last lie before `pointers` */
    const uint64_t *packed_relatives;
    size_t packed_count;
    bool is_bound; /* nothing in it is bound lazily */
};

void dynamic_read(struct dynamic *dynamic, uintptr_t bias, const ElfW(Phdr) * header);

/* A symbol that it defines, in its default version if it has one, or NULL. */
const ElfW(Sym) * dynamic_find(const struct dynamic *dynamic, const char *name);

/* Visits the slots of the relative relocations that are packed (DT_RELR). */
void dynamic_visit_packed(const struct dynamic *dynamic, uintptr_t bias,
                          void (*visit)(uintptr_t *slot, void *context), void *context);

bool dynamic_imports(const struct dynamic *dynamic, const char *name);

static inline const ElfW(Sym) *
    relocation_symbol(const struct dynamic *dynamic, const ElfW(Rela) * relocation)
{
    return &dynamic->symbols[ELF64_R_SYM(relocation->r_info)];
}

#endif
