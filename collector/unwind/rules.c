#include "unwind/rules.h"

#include "base/tables.h"
#include "symbols/module.h"
#include <dwarf.h>

enum { ENTRY_BYTES = 96, MAX_OPS = 64 };

struct cached_rule {
    uint64_t address;
    struct frame_rule *rule;
    UT_hash_handle hh;
};

/* A row of .eh_frame_hdr's table, relative to that section. */
struct fde_row {
    int32_t start, fde;
};

struct rule_table {
    const struct module_identity *identity;
    struct elf_file binary, debug;
    GElf_Phdr *code;
    size_t code_count;
    uint64_t entry;
    GElf_Shdr plt;
    bool has_late_hooks;

    Dwarf_CFI *eh_frame;
    const uint8_t *fde_rows;
    size_t fde_count;
    uint64_t fde_base;

    bool has_sought_debug_frame;
    Dwarf *dwarf;
    struct cached_rule *cache;
};

static void read_fde_index(struct rule_table *table, const GElf_Phdr *segment)
{
    enum { HEADER_BYTES = 12 };
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    Elf_Data *data =
        elf_getdata_rawchunk(table->binary.elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    if (!data || data->d_size < HEADER_BYTES || memcmp(data->d_buf, usual, sizeof usual) != 0)
        return;
    table->fde_rows = (const uint8_t *)data->d_buf + HEADER_BYTES;
    table->fde_count = (data->d_size - HEADER_BYTES) / sizeof(struct fde_row);
    table->fde_base = segment->p_vaddr;
}

struct rule_table *rule_table_open(const struct module_identity *identity)
{
    struct rule_table *table = xcalloc(1, sizeof *table);
    GElf_Ehdr header;
    table->identity = identity;
    if (!module_open_binary(&table->binary, identity) || !gelf_getehdr(table->binary.elf, &header)) {
        rule_table_close(table);
        return NULL;
    }
    table->entry = header.e_entry;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(table->binary.elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            *APPEND(table->code, table->code_count) = segment;
        else if (segment.p_type == PT_GNU_EH_FRAME)
            read_fde_index(table, &segment);
    }
    if (!elf_file_section(&table->binary, ".plt", &table->plt))
        table->plt.sh_size = 0;
    table->has_late_hooks = elf_file_imports(&table->binary, "__fentry__");
    table->eh_frame = dwarf_getcfi_elf(table->binary.elf);
    elf_file_finish_reading(&table->binary);
    return table;
}

static void free_rule(struct frame_rule *rule)
{
    for (unsigned i = 0; rule && i < rule->count; i++)
        free(rule->recipes[i].ops);
    if (rule)
        free(rule->cfa.ops);
    free(rule);
}

void rule_table_close(struct rule_table *table)
{
    if (!table)
        return;
    for (struct cached_rule *cached = table->cache; cached; cached = cached->hh.next)
        free_rule(cached->rule);
    FREE_HASH(table->cache);
    dwarf_cfi_end(table->eh_frame);
    dwarf_end(table->dwarf);
    elf_file_close(&table->debug);
    elf_file_close(&table->binary);
    free(table->code);
    free(table);
}

uint64_t rule_table_address(const struct rule_table *table, uint64_t offset, uint64_t size)
{
    for (size_t i = 0; i < table->code_count; i++) {
        const GElf_Phdr *segment = &table->code[i];
        if (offset < segment->p_offset + segment->p_filesz && offset + size > segment->p_offset)
            return offset - segment->p_offset + segment->p_vaddr;
    }
    return offset;
}

bool rule_table_is_entry(const struct rule_table *table, uint64_t address)
{
    return table->entry && address - table->entry < ENTRY_BYTES;
}

bool rule_table_is_plt(const struct rule_table *table, uint64_t address)
{
    return address - table->plt.sh_addr < table->plt.sh_size;
}

bool rule_table_has_late_hooks(const struct rule_table *table)
{
    return table->has_late_hooks;
}

static uint64_t fde_start(const struct rule_table *table, uint64_t address)
{
    uint64_t found = address;
    for (size_t low = 0, high = table->fde_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct fde_row row;
        memcpy(&row, table->fde_rows + middle * sizeof row, sizeof row);
        if (table->fde_base + (uint64_t)row.start <= address) {
            found = table->fde_base + (uint64_t)row.start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

/* libdw reads all of a file's DWARF, so it is given only one that has the section. */
static Dwarf_CFI *debug_frame(struct rule_table *table)
{
    bool (*const openers[])(struct elf_file *, const struct module_identity *) = {module_open_binary,
                                                                                  module_open_debug_file};
    for (size_t i = 0; !table->has_sought_debug_frame && !table->dwarf && i < COUNT_OF(openers); i++) {
        GElf_Shdr header;
        if (openers[i](&table->debug, table->identity) &&
            (elf_file_section(&table->debug, ".debug_frame", &header) ||
             elf_file_section(&table->debug, ".zdebug_frame", &header)))
            table->dwarf = dwarf_begin_elf(table->debug.elf, DWARF_C_READ, NULL);
        if (table->dwarf)
            elf_file_finish_reading(&table->debug);
        else
            elf_file_close(&table->debug);
    }
    table->has_sought_debug_frame = true;
    return table->dwarf ? dwarf_getcfi(table->dwarf) : NULL;
}

static bool fits_offset(Dwarf_Word offset)
{
    return (int64_t)offset == (int32_t)offset;
}

static struct recipe expression_recipe(enum recipe_kind kind, const Dwarf_Op *ops, size_t count)
{
    count = count <= MAX_OPS ? count : 0; /* an empty expression fails */
    Dwarf_Op *copy = memcpy(xcalloc(count + 1, sizeof *ops), ops, count * sizeof *ops);
    return (struct recipe){.kind = kind, .op_count = (uint8_t)count, .ops = copy};
}

static struct recipe cfa_recipe(const Dwarf_Op *ops, size_t count)
{
    if (count == 1 && ops->atom == DW_OP_bregx && ops->number < REGISTER_COUNT && fits_offset(ops->number2))
        return (struct recipe){REGISTER_PLUS_OFFSET, .source = ops->number, .offset = (int32_t)ops->number2};
    return expression_recipe(VALUE_OF_EXPRESSION, ops, count);
}

static struct recipe register_recipe(const Dwarf_Op *ops, size_t count)
{
    if (count == 1 && ops->atom == DW_OP_regx && ops->number < REGISTER_COUNT)
        return (struct recipe){REGISTER_PLUS_OFFSET, .source = ops->number};
    if (count == 1 && ops->atom == DW_OP_call_frame_cfa)
        return (struct recipe){.kind = SAVED_AT_CFA};
    if (count == 2 && ops->atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
        fits_offset(ops[1].number))
        return (struct recipe){SAVED_AT_CFA, .offset = (int32_t)ops[1].number};
    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    return expression_recipe(is_value ? VALUE_OF_EXPRESSION : SAVED_AT_EXPRESSION, ops, count - is_value);
}

static bool is_cfa_itself(const Dwarf_Op *ops, size_t count)
{
    return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_stack_value;
}

static struct frame_rule *compile_rule(Dwarf_Frame *frame)
{
    struct frame_rule head = {0};
    struct recipe recipes[REGISTER_COUNT];
    Dwarf_Op *ops, room[3];
    size_t count;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &head.is_signal_frame);
    if (return_column < 0 || dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
        return NULL;
    head.cfa = cfa_recipe(ops, count);
    for (int number = 0; number < REGISTER_COUNT; number++) {
        bool is_return = number == REGISTER_RETURN;
        if (dwarf_frame_register(frame, is_return ? return_column : number, room, &ops, &count) != 0)
            continue;
        head.is_outermost |= is_return && !count && ops; /* undefined, as opposed to unchanged */
        if (count && !(number == REGISTER_SP && is_cfa_itself(ops, count))) {
            recipes[head.count] = register_recipe(ops, count);
            recipes[head.count++].target = (uint8_t)number;
        }
    }
    struct frame_rule *rule = xmalloc(sizeof head + head.count * sizeof *recipes);
    *rule = head;
    memcpy(rule->recipes, recipes, head.count * sizeof *recipes);
    return rule;
}

static struct frame_rule *rule_from(Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return NULL;
    struct frame_rule *rule = compile_rule(frame);
    free(frame);
    return rule;
}

const struct frame_rule *rule_table_find(struct rule_table *table, uint64_t address)
{
    struct cached_rule *cached;
    HASH_FIND(hh, table->cache, &address, sizeof address, cached);
    if (cached)
        return cached->rule;
    cached = xcalloc(1, sizeof *cached);
    cached->address = address;
    if ((cached->rule = rule_from(table->eh_frame, address)))
        cached->rule->function = fde_start(table, address);
    else if ((cached->rule = rule_from(debug_frame(table), address)))
        cached->rule->function = address;
    HASH_ADD(hh, table->cache, address, sizeof address, cached);
    return cached->rule;
}
