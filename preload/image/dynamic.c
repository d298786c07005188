#include "image/dynamic.h"
#include <string.h>

enum { PACKED_RELATIVES_SIZE = 35, PACKED_RELATIVES, OLD_VERSION = 0x8000 }; /* older headers lack DT_RELR */

void dynamic_read(struct dynamic *dynamic, uintptr_t bias, const ElfW(Phdr) * header)
{
    size_t relative = 0;
    for (const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(bias + header->p_vaddr); entry->d_tag != DT_NULL;
         entry++) {
        /* The loader adds the bias only where the section is writable. */
        uint64_t value = entry->d_un.d_val;
        void *address = (void *)(value < bias ? value + bias : value);
        switch (entry->d_tag) {
        case DT_SYMTAB:
            dynamic->symbols = address;
            break;
        case DT_STRTAB:
            dynamic->strings = address;
            break;
        case DT_GNU_HASH:
            dynamic->gnu_hash = address;
            break;
        case DT_HASH:
            dynamic->old_hash = address;
            break;
        case DT_VERSYM:
            dynamic->versions = address;
            break;
        case DT_PLTGOT:
            dynamic->call_slots = address;
            break;
        case PACKED_RELATIVES:
            dynamic->packed_relatives = address;
            break;
        case PACKED_RELATIVES_SIZE:
            dynamic->packed_count = value / sizeof(uint64_t);
            break;
        case DT_JMPREL:
            dynamic->calls = address;
            break;
        case DT_PLTRELSZ:
            dynamic->call_count = value / sizeof(ElfW(Rela));
            break;
        case DT_RELA:
            dynamic->pointers = address;
            break;
        case DT_RELASZ:
            dynamic->pointer_count = value / sizeof(ElfW(Rela));
            break;
        case DT_RELACOUNT:
            relative = value;
            break;
        }
        dynamic->is_bound |= entry->d_tag == DT_BIND_NOW ||
                             (entry->d_tag == DT_FLAGS && value & DF_BIND_NOW) ||
                             (entry->d_tag == DT_FLAGS_1 && value & DF_1_NOW);
    }
    if (dynamic->pointers && relative <= dynamic->pointer_count) {
        dynamic->pointers += dynamic->relative_count = relative;
        dynamic->pointer_count -= relative;
    }
}

static bool defines(const struct dynamic *dynamic, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &dynamic->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && !strcmp(dynamic->strings + symbol->st_name, name);
}

/* A symbol in an old version is kept in `found`, and the search goes on. */
static bool is_best(const struct dynamic *dynamic, uint32_t index, const char *name, const ElfW(Sym) * *found)
{
    if (!defines(dynamic, index, name))
        return false;
    *found = &dynamic->symbols[index];
    return !dynamic->versions || !(dynamic->versions[index] & OLD_VERSION);
}

const ElfW(Sym) * dynamic_find(const struct dynamic *dynamic, const char *name)
{
    const uint32_t *table = dynamic->gnu_hash;
    const ElfW(Sym) *found = NULL;
    if (!table || !table[0]) {
        for (uint32_t index = 1; dynamic->old_hash && index < dynamic->old_hash[1]; index++)
            if (is_best(dynamic, index, name, &found))
                break;
        return found;
    }
    uint32_t hash = 5381, bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
    for (const char *next = name; *next; next++)
        hash = hash * 33 + (unsigned char)*next;
    const uint32_t *buckets = table + 4 + 2 * filter_words, *chain = buckets + bucket_count;
    for (uint32_t index = buckets[hash % bucket_count]; index && index >= first_hashed; index++)
        if (((chain[index - first_hashed] ^ hash) < 2 && is_best(dynamic, index, name, &found)) ||
            chain[index - first_hashed] & 1)
            break;
    return found;
}

static bool any_names(const struct dynamic *dynamic, const ElfW(Rela) * relocations, size_t count,
                      const char *name)
{
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = relocation_symbol(dynamic, &relocations[i]);
        if (symbol->st_shndx == SHN_UNDEF && !strcmp(dynamic->strings + symbol->st_name, name))
            return true;
    }
    return false;
}

bool dynamic_imports(const struct dynamic *dynamic, const char *name)
{
    return dynamic->symbols && (any_names(dynamic, dynamic->calls, dynamic->call_count, name) ||
                                any_names(dynamic, dynamic->pointers, dynamic->pointer_count, name));
}

/* An even word is an address. An odd one has a bit for each of the 63 words that follow. */
void dynamic_visit_packed(const struct dynamic *dynamic, uintptr_t bias,
                          void (*visit)(uintptr_t *slot, void *context), void *context)
{
    uintptr_t *next = NULL;
    for (size_t i = 0; i < dynamic->packed_count; i++) {
        uint64_t word = dynamic->packed_relatives[i];
        if (!(word & 1)) {
            next = (uintptr_t *)(bias + word);
            visit(next++, context);
        }
        for (unsigned bit = 1; word & 1 && next && bit < 64; bit++, next++)
            if (word >> bit & 1)
                visit(next, context);
    }
}
