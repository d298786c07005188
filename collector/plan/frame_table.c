#include "plan/frame_table.h"
#include "base/memory.h"
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

/* Reading past the end gives zeros. */
static uint64_t take_fixed(struct byte_span *span, size_t size)
{
    uint64_t value = 0;
    if ((size_t)(span->end - span->next) < size) {
        span->next = span->end;
        return 0;
    }
    memcpy(&value, span->next, size);
    span->next += size;
    return value;
}

static uint64_t take_leb128(struct byte_span *span, bool is_signed)
{
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = take_fixed(span, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 63);
    return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static void skip_block(struct byte_span *span)
{
    uint64_t size = take_leb128(span, false);
    span->next = size < (size_t)(span->end - span->next) ? span->next + size : span->end;
}

static bool take_encoded(struct byte_span *span, unsigned encoding, uint64_t *value)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
        *value = (uint64_t)(int64_t)(int32_t)take_fixed(span, 4);
        return true;
    case DW_EH_PE_udata4:
        *value = take_fixed(span, 4);
        return true;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        *value = take_fixed(span, 8);
        return true;
    default:
        return false;
    }
}

/* How the entries that share this common part store addresses; DW_EH_PE_omit if that is not known. */
static unsigned address_encoding(const Dwarf_CIE *common)
{
    if (common->augmentation[0] != 'z' || !common->augmentation_data)
        return common->augmentation[0] ? DW_EH_PE_omit : DW_EH_PE_absptr;
    struct byte_span data = {common->augmentation_data,
                             common->augmentation_data + common->augmentation_data_size};
    uint64_t personality;
    for (const char *letter = common->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return (unsigned)take_fixed(&data, 1);
        if (*letter == 'L')
            take_fixed(&data, 1);
        if (*letter == 'P' && !take_encoded(&data, (unsigned)take_fixed(&data, 1), &personality))
            return DW_EH_PE_omit;
    }
    return DW_EH_PE_absptr;
}

static bool read_entry(const Dwarf_CIE *common, const Dwarf_FDE *own, uint64_t address,
                       struct frame_entry *entry)
{
    unsigned encoding = address_encoding(common), base = encoding & 0xf0;
    *entry = (struct frame_entry){
        .common_program = {common->initial_instructions, common->initial_instructions_end},
        .program = {own->start, own->end},
        .code_factor = (uint32_t)common->code_alignment_factor,
        .data_factor = (int32_t)common->data_alignment_factor,
        .return_column = (uint32_t)common->return_address_register,
        .is_signal_frame = strchr(common->augmentation, 'S'),
    };
    if (own->start > own->end || common->initial_instructions > common->initial_instructions_end ||
        (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel) ||
        !take_encoded(&entry->program, encoding, &entry->start) ||
        !take_encoded(&entry->program, encoding, &entry->size))
        return false;
    entry->start += base == DW_EH_PE_pcrel ? address : 0;
    if (common->augmentation[0] == 'z')
        skip_block(&entry->program);
    return true;
}

struct frame_entry *frame_table_read(const struct elf_file *file, size_t *count)
{
    GElf_Shdr section;
    Elf_Data *data = elf_file_contents(file, ".eh_frame", &section);
    const unsigned char *identity = (const unsigned char *)elf_getident(file->elf, NULL);
    struct frame_entry *entries = NULL, entry;
    Dwarf_CFI_Entry own, common;
    *count = 0;
    for (Dwarf_Off offset = 0, next, unused;
         data && dwarf_next_cfi(identity, data, true, offset, &next, &own) == 0 && next > offset;
         offset = next) {
        if (dwarf_cfi_cie_p(&own) || own.fde.CIE_pointer >= data->d_size ||
            dwarf_next_cfi(identity, data, true, own.fde.CIE_pointer, &unused, &common) != 0 ||
            !dwarf_cfi_cie_p(&common))
            continue;
        uint64_t address = section.sh_addr + (uint64_t)(own.fde.start - (const uint8_t *)data->d_buf);
        if (read_entry(&common.cie, &own.fde, address, &entry))
            *APPEND(entries, *count) = entry;
    }
    return entries;
}

static void give_up(struct frame_cursor *cursor)
{
    cursor->rule.base = NO_REGISTER;
    cursor->program.next = cursor->program.end;
}

/* The rules for other registers are of no interest. */
static void skip_operands(struct frame_cursor *cursor, unsigned operation)
{
    switch (operation) {
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* on arm64, the return address was signed */
        return;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        take_leb128(&cursor->program, false);
        skip_block(&cursor->program);
        return;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_GNU_negative_offset_extended:
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        take_leb128(&cursor->program, false);
        /* fall through */
    case DW_CFA_restore_extended:
    case DW_CFA_same_value:
    case DW_CFA_GNU_args_size:
        take_leb128(&cursor->program, false);
        return;
    default:
        give_up(cursor);
    }
}

static int64_t take_offset(struct frame_cursor *cursor, bool is_factored)
{
    int64_t number = (int32_t)take_leb128(&cursor->program, is_factored);
    return is_factored ? number * cursor->entry->data_factor : number;
}

static void run_operation(struct frame_cursor *cursor)
{
    struct byte_span *program = &cursor->program;
    struct cfa_rule *rule = &cursor->rule;
    unsigned byte = (unsigned)take_fixed(program, 1), operation = byte & 0xc0 ?: byte;
    switch (operation) {
    case DW_CFA_advance_loc:
        cursor->valid_until += (uint64_t)(byte & 0x3f) * cursor->entry->code_factor;
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        cursor->valid_until +=
            take_fixed(program, (size_t)1 << (operation - DW_CFA_advance_loc1)) * cursor->entry->code_factor;
        break;
    case DW_CFA_offset:
        take_leb128(program, false);
        break;
    case DW_CFA_restore:
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        rule->base = (uint8_t)take_leb128(program, false);
        rule->offset = take_offset(cursor, operation == DW_CFA_def_cfa_sf);
        break;
    case DW_CFA_def_cfa_register:
        rule->base = (uint8_t)take_leb128(program, false);
        break;
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        rule->offset = take_offset(cursor, operation == DW_CFA_def_cfa_offset_sf);
        break;
    case DW_CFA_def_cfa_expression:
        rule->base = NO_REGISTER;
        skip_block(program);
        break;
    case DW_CFA_undefined:
        rule->is_outermost |= take_leb128(program, false) == cursor->entry->return_column;
        break;
    case DW_CFA_remember_state:
        if (cursor->depth < REMEMBERED_RULES)
            cursor->remembered[cursor->depth++] = *rule;
        else
            give_up(cursor);
        break;
    case DW_CFA_restore_state:
        if (cursor->depth)
            *rule = cursor->remembered[--cursor->depth];
        else
            give_up(cursor);
        break;
    default:
        skip_operands(cursor, operation);
    }
}

void frame_cursor_start(struct frame_cursor *cursor, const struct frame_entry *entry)
{
    *cursor = (struct frame_cursor){.entry = entry, .rule.base = NO_REGISTER};
    if (!entry)
        return;
    cursor->program = entry->common_program;
    frame_cursor_rule(cursor, UINT64_MAX);
    cursor->program = entry->program;
    cursor->valid_until = entry->start;
}

const struct cfa_rule *frame_cursor_rule(struct frame_cursor *cursor, uint64_t address)
{
    while (cursor->valid_until <= address && cursor->program.next != cursor->program.end)
        run_operation(cursor);
    return &cursor->rule;
}
