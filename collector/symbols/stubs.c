#include "symbols/stubs.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* A word of the global offset table that the loader fills with a function's address. */
struct slot {
    uint64_t address;
    const char *name;
    uint64_t canonical_address; /* of the function, if that is a stub; otherwise 0 */
    bool is_chosen;             /* by a resolver of this module */
};

struct slots {
    struct slot *sorted;
    size_t count;
};

static int compare_slots(const void *left, const void *right)
{
    const struct slot *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void add_slots(struct slots *slots, const struct symbol_table *table, const struct elf_file *file,
                      const char *section_name)
{
    GElf_Shdr header, symbols_header;
    Elf_Data *relocations = elf_file_contents(file, section_name, &header);
    Elf_Data *symbols = elf_file_contents(file, ".dynsym", &symbols_header);
    if (!relocations)
        return;
    size_t most = relocations->d_size / sizeof(Elf32_Rela);
    slots->sorted = xreallocarray(slots->sorted, slots->count + most + 1, sizeof *slots->sorted);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (size_t i = 0; i < most && gelf_getrela(relocations, (int)i, &relocation); i++) {
        int index = (int)GELF_R_SYM(relocation.r_info);
        bool is_irelative = GELF_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE ||
                            GELF_R_TYPE(relocation.r_info) == R_AARCH64_IRELATIVE;
        const struct table_entry *chosen =
            is_irelative ? table_find_ifunc(table, (uint64_t)relocation.r_addend) : NULL;
        if (chosen)
            slots->sorted[slots->count++] = (struct slot){relocation.r_offset, chosen->name, 0, true};
        else if (index > 0 && gelf_getsym(symbols, index, &symbol))
            slots->sorted[slots->count++] = (struct slot){
                .address = relocation.r_offset,
                .name = elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name),
                .canonical_address = symbol.st_shndx == SHN_UNDEF ? symbol.st_value : 0,
            };
    }
}

static uint32_t word_at(const uint8_t *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return word;
}

static uint64_t sign_extended(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

/* Skips endbr64 and the bnd prefix. */
static size_t x86_preamble_size(const uint8_t *code, size_t size)
{
    size_t skipped = size >= 4 && word_at(code) == 0xfa1e0ff3 ? 4 : 0;
    return skipped + (skipped < size && code[skipped] == 0xf2);
}

/* jmp *slot(%rip) */
static uint64_t x86_slot_of_stub(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = x86_preamble_size(code, size);
    if (size - at < 6 || code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    return address + at + 6 + sign_extended(word_at(code + at + 2), 32);
}

#define ARM64_BTI_C UINT32_C(0xd503245f)

/* adrp x16, slot; ldr x17, [x16, :lo12:slot] */
static uint64_t arm64_slot_of_stub(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = size >= 4 && word_at(code) == ARM64_BTI_C ? 4 : 0;
    if (size - at < 8)
        return 0;
    uint32_t adrp = word_at(code + at), load = word_at(code + at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = sign_extended((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    return ((address + at) & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static void add_stubs(struct symbol_table *table, const struct elf_file *file, const struct slots *slots,
                      const char *section_name)
{
    GElf_Ehdr file_header;
    GElf_Shdr header;
    const Elf_Data *data = elf_file_contents(file, section_name, &header);
    if (!data || !gelf_getehdr(file->elf, &file_header))
        return;
    bool is_arm64 = file_header.e_machine == EM_AARCH64;
    if (!is_arm64 && file_header.e_machine != EM_X86_64)
        return;
    /* Stubs take 8, 16 or 24 bytes, and not every linker says which. */
    const uint8_t *code = data->d_buf;
    size_t first = table->count;
    for (size_t at = 0; at < data->d_size; at += 8) {
        uint64_t address = header.sh_addr + at;
        struct slot key = {.address = (is_arm64 ? arm64_slot_of_stub
                                                : x86_slot_of_stub)(code + at, data->d_size - at, address)};
        const struct slot *slot = bsearch(&key, slots->sorted, slots->count, sizeof key, compare_slots);
        if (!slot)
            continue;
        if (table->count > first && table->entries[table->count - 1].end > address)
            table->entries[table->count - 1].end = address;
        uint64_t size = data->d_size - at < 16 ? data->d_size - at : 16;
        table_add(table, slot->name,
                  (struct table_entry){.start = address,
                                       .end = address + size,
                                       .has_size = true,
                                       .binding = STB_GLOBAL,
                                       .kind = slot->is_chosen                      ? ENTRY_CHOSEN
                                               : slot->canonical_address == address ? ENTRY_IMPORTED
                                                                                    : ENTRY_STUB});
    }
    if (table->count > first && table->entries[first].start == header.sh_addr)
        return;
    /* What is left: lazy binding, and calls of indirect functions that have no name. */
    table_add(table, "[plt]",
              (struct table_entry){.start = header.sh_addr,
                                   .end = header.sh_addr + data->d_size,
                                   .has_size = true,
                                   .kind = ENTRY_PLT});
}

void stubs_add_plt(struct symbol_table *table, const struct elf_file *file)
{
    struct slots slots = {0};
    add_slots(&slots, table, file, ".rela.plt");
    add_slots(&slots, table, file, ".rela.dyn");
    if (!slots.sorted)
        return;
    qsort(slots.sorted, slots.count, sizeof *slots.sorted, compare_slots);
    add_stubs(table, file, &slots, ".plt");
    add_stubs(table, file, &slots, ".plt.sec");
    add_stubs(table, file, &slots, ".plt.got");
    add_stubs(table, file, &slots, ".iplt");
    free(slots.sorted);
}

/* The vdso is this machine's own, so its code is of the architecture that we were built for. */
static uint64_t target_of_jump(const uint8_t *code, size_t size, uint64_t address)
{
#if defined(__x86_64__)
    size_t at = x86_preamble_size(code, size);
    if (size - at >= 5 && code[at] == 0xe9)
        return address + at + 5 + sign_extended(word_at(code + at + 1), 32);
#elif defined(__aarch64__)
    size_t at = size >= 4 && word_at(code) == ARM64_BTI_C ? 4 : 0;
    if (size - at >= 4 && word_at(code + at) >> 26 == 5)
        return address + at + (sign_extended(word_at(code + at) & 0x3ffffff, 26) << 2);
#endif
    return 0;
}

void stubs_add_vdso_bodies(struct symbol_table *table, const struct elf_file *vdso)
{
    GElf_Shdr header;
    const Elf_Data *text = elf_file_contents(vdso, ".text", &header);
    for (size_t i = 0, count = table->count; text && i < count; i++) {
        struct table_entry export = table->entries[i];
        uint64_t at = export.start - header.sh_addr;
        if (at >= text->d_size)
            continue;
        uint64_t body = target_of_jump((const uint8_t *)text->d_buf + at, text->d_size - at, export.start);
        if (body != 0)
            table_add(table, export.name,
                      (struct table_entry){
                          .start = body, .end = header.sh_addr + text->d_size, .kind = ENTRY_PIECE});
    }
}
