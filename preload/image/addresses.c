#include "image/addresses.h"
#include "common/system.h"

typedef int32_t __attribute__((may_alias, aligned(1))) unaligned_word;

static void mark(const struct module *module, uint8_t *taken, uintptr_t address)
{
    if (address >= module->low && address < module->high)
        taken[(address - module->low) / 8] |= 1 << (address - module->low) % 8;
}

#ifdef __x86_64__
/* Whatever looks like `lea offset(%rip)`. */
static void mark_in_code(const struct module *module, uint8_t *taken, const uint8_t *code, size_t size)
{
    for (const uint8_t *at = code; at + 6 <= code + size; at++)
        if (at[0] == 0x8d && (at[1] & 0xc7) == 0x05)
            mark(module, taken, (uintptr_t)(at + 6 + *(const unaligned_word *)(at + 2)));
}
#else
/* adr, and an add to what adrp last put in that register. */
static void mark_in_code(const struct module *module, uint8_t *taken, const uint8_t *code, size_t size)
{
    uintptr_t pages[32] = {0};
    for (const uint8_t *at = code; at + 4 <= code + size; at += 4) {
        uint32_t word = (uint32_t) * (const unaligned_word *)at;
        intptr_t offset = (int32_t)(word << 8) >> 13 << 2 | (word >> 29 & 3);
        if ((word & 0x9f000000) == 0x90000000)
            pages[word & 31] = ((uintptr_t)at & -4096UL) + (uintptr_t)(offset * 4096);
        else if ((word & 0x9f000000) == 0x10000000)
            mark(module, taken, (uintptr_t)(at + offset));
        else if ((word & 0xffc00000) == 0x91000000)
            mark(module, taken, pages[word >> 5 & 31] + (word >> 10 & 0xfff));
    }
}
#endif

static void mark_relative(uintptr_t *slot, void *module)
{
    mark(module, ((struct module *)module)->taken, *slot);
}

static void find_taken(struct module *module)
{
    for (const ElfW(Phdr) *segment = module->headers; segment < module->headers + module->header_count;
         segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_flags & PF_R)
            mark_in_code(module, module->taken, (const uint8_t *)(module->bias + segment->p_vaddr),
                         segment->p_filesz);
    const struct dynamic *dynamic = &module->dynamic;
    for (ptrdiff_t i = -(ptrdiff_t)dynamic->relative_count; i < (ptrdiff_t)dynamic->pointer_count; i++)
        if (ELF64_R_TYPE(dynamic->pointers[i].r_info) == RELOCATION(RELATIVE, RELATIVE))
            mark(module, module->taken, module->bias + (uintptr_t)dynamic->pointers[i].r_addend);
    dynamic_visit_packed(dynamic, module->bias, mark_relative, module);
}

bool module_takes_address(const struct module *known, uintptr_t function)
{
    struct module *module = (struct module *)known;
    if (!module->taken) {
        if (!(module->taken = map_memory((module->high - module->low) / 8 + 1)))
            return true;
        find_taken(module);
    }
    return module->taken[(function - module->low) / 8] >> (function - module->low) % 8 & 1;
}
