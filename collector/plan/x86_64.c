/* x86-64, decoded by Zydis. */
#include "plan/machine.h"

#ifndef HAVE_ZYDIS
const struct instruction_set *machine_x86_64(void)
{
    return NULL;
}
#else
#include <Zydis/Zydis.h>

enum { DWARF_RBP = 6, DWARF_RSP = 7, RSP = 4, RBP = 5, NO_INDEX_REGISTER = 4, REGISTER_MODE = 3, WORD = 8 };

/* The quick one leaves out operands. It gives the encoding's fields, which say all that is needed. */
static ZydisDecoder quick_decoder, full_decoder;

static bool has_memory_operand(const ZydisDecodedInstruction *decoded)
{
    return decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded->raw.modrm.mod != REGISTER_MODE;
}

static bool is_rip_relative(const ZydisDecodedInstruction *decoded)
{
    return has_memory_operand(decoded) && decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == RBP;
}

/* The DWARF number of rsp or rbp, if the operand is one of them plus a constant; else NO_REGISTER. */
static int stack_base(const ZydisDecodedInstruction *decoded)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    if (!has_memory_operand(decoded) || decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || raw->rex.B)
        return NO_REGISTER;
    if (raw->modrm.rm == RBP && raw->modrm.mod != 0)
        return DWARF_RBP;
    bool is_rsp = raw->modrm.rm == RSP && raw->sib.base == RSP && raw->sib.index == NO_INDEX_REGISTER;
    return is_rsp && !raw->rex.X ? DWARF_RSP : NO_REGISTER;
}

static bool names_rsp_as_register(const ZydisDecodedInstructionRaw *raw)
{
    return raw->modrm.reg == RSP && !raw->rex.R;
}

static bool names_rsp_as_operand(const ZydisDecodedInstructionRaw *raw)
{
    return raw->modrm.mod == REGISTER_MODE && raw->modrm.rm == RSP && !raw->rex.B;
}

/* To put back a copy of rsp, as at the end of a block with a variable-length array, is no change of stack. */
static bool replaces_rsp(const ZydisDecodedInstruction *decoded, struct decoding *state)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        if (decoded->opcode != 0x89)
            return decoded->opcode == 0x8b && names_rsp_as_register(raw);
        if (names_rsp_as_register(raw) && raw->modrm.mod == REGISTER_MODE)
            state->stack_copies |= 1U << (raw->rex.B << 3 | raw->modrm.rm);
        return names_rsp_as_operand(raw) && !(state->stack_copies >> (raw->rex.R << 3 | raw->modrm.reg) & 1);
    case ZYDIS_MNEMONIC_XCHG:
        return decoded->opcode == 0x87 && (names_rsp_as_register(raw) || names_rsp_as_operand(raw));
    case ZYDIS_MNEMONIC_LEA:
        return names_rsp_as_register(raw) && stack_base(decoded) == NO_REGISTER;
    default:
        return false;
    }
}

static bool releases_stack(const ZydisDecodedInstruction *decoded)
{
    return decoded->mnemonic == ZYDIS_MNEMONIC_POP || decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
           (decoded->mnemonic == ZYDIS_MNEMONIC_ADD && decoded->raw.imm[0].size &&
            names_rsp_as_operand(&decoded->raw));
}

static unsigned stack_traits(const ZydisDecodedInstruction *decoded, struct decoding *state)
{
    const struct cfa_rule *frame = state->frame;
    int base = stack_base(decoded);
    int64_t displacement = decoded->raw.disp.value;
    unsigned traits = releases_stack(decoded) ? TRAIT_RELEASES_STACK : 0;
    if (base == DWARF_RSP && displacement < 0)
        traits |= TRAIT_USES_RED_ZONE;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_RET && decoded->raw.imm[0].value.u)
        traits |= TRAIT_MOVES_STACK;
    if (!frame || frame->base == NO_REGISTER)
        return traits;
    /* `lock or $0, (%rsp)` is a memory fence. */
    if (base == frame->base && displacement == frame->offset - WORD &&
        decoded->mnemonic != ZYDIS_MNEMONIC_LEA &&
        !(decoded->raw.prefix_count && decoded->raw.prefixes[0].value == 0xf0))
        traits |= TRAIT_READS_RETURN;
    if (frame->base == DWARF_RSP && (replaces_rsp(decoded, state) || frame->offset < WORD ||
                                     (frame->offset == WORD && traits & TRAIT_RELEASES_STACK)))
        traits |= TRAIT_MOVES_STACK;
    return traits;
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return FLOW_TRAP;
    default:
        return is_direct ? FLOW_BRANCH : FLOW_ON;
    }
}

static bool decode(struct instruction *instruction, size_t available, struct decoding *state)
{
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&quick_decoder, NULL, instruction->bytes, available, &decoded)))
        return false;
    uint64_t next = instruction->address + decoded.length;
    instruction->size = decoded.length;
    instruction->flow = flow_of(&decoded);
    instruction->target = decoded.raw.imm[0].is_relative ? next + decoded.raw.imm[0].value.u : 0;
    instruction->reference = is_rip_relative(&decoded) ? next + (uint64_t)decoded.raw.disp.value : 0;
    if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_INT3)
        instruction->traits = TRAIT_PADDING;
    else if (decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        instruction->traits = TRAIT_LANDING;
    else
        instruction->traits = (uint8_t)stack_traits(&decoded, state);
    return true;
}

static bool decode_fully(const struct instruction *instruction, ZydisDecodedInstruction *decoded)
{
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeInstruction(&full_decoder, NULL, instruction->bytes, instruction->size, decoded));
}

static bool reads_flags(const struct instruction *instruction)
{
    const ZydisAccessedFlagsMask results =
        ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
    ZydisDecodedInstruction decoded;
    return decode_fully(instruction, &decoded) && decoded.cpu_flags && decoded.cpu_flags->tested & results;
}

static void add_jump(struct displaced *code, uint64_t target)
{
    displaced_add(code, (uint8_t[5]){0xe9}, 5);
    displaced_jump(code, 4, PLAN_FIXUP_RELATIVE_32, target);
}

static void add_copy(struct displaced *code, const struct instruction *instruction, const uint8_t *bytes,
                     const ZydisDecodedInstruction *decoded)
{
    displaced_add(code, bytes, instruction->size);
    if (!is_rip_relative(decoded))
        return;
    size_t back = instruction->size - decoded->raw.disp.offset, immediate_size = back - 4;
    displaced_refer(code, back, PLAN_FIXUP_RELATIVE_32, instruction->reference - immediate_size);
}

/*
 * The callee must see the original return address, or exceptions would find no handler. A call whose own
 * address is dropped comes first: without it the processor would mispredict every outer return as well.
 */
static bool displace_call(struct displaced *code, const struct instruction *call,
                          const ZydisDecodedInstruction *decoded)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    bool is_direct = call->flow == FLOW_CALL;
    bool uses_rsp = !is_direct && !raw->rex.B && raw->modrm.rm == RSP &&
                    (raw->modrm.mod == REGISTER_MODE || raw->sib.base == RSP);
    if (uses_rsp || decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return false;
    displaced_add(code, (uint8_t[]){0xe8, 1, 0, 0, 0, 0xcc}, 6); /* call 1f; int3; 1: */
    displaced_unwind_as(code, call->address, WORD);
    displaced_add(code, (uint8_t[]){0x48, 0x8d, 0x64, 0x24, WORD}, 5); /* lea 8(%rsp), %rsp */
    displaced_unwind_as(code, call->address, 0);
    displaced_add(code, (uint8_t[]){0xff, 0x35, is_direct ? 5 : call->size, 0, 0, 0}, 6); /* push 2f(%rip) */
    displaced_unwind_as(code, call->address, WORD);
    if (is_direct) {
        displaced_add(code, (uint8_t[5]){0xe9}, 5);
        displaced_refer(code, 4, PLAN_FIXUP_RELATIVE_32, call->target);
    } else {
        uint8_t jump[ZYDIS_MAX_INSTRUCTION_LENGTH];
        memcpy(jump, call->bytes, call->size);
        jump[raw->modrm.offset] ^= (0x2 ^ 0x4) << 3; /* FF /2 calls, and FF /4 jumps */
        add_copy(code, call, jump, decoded);
    }
    displaced_add(code, (uint8_t[WORD]){0}, WORD); /* 2: */
    displaced_refer(code, WORD, PLAN_FIXUP_ABSOLUTE_64, call->address + call->size);
    code->flags |= PLAN_FORGES_RETURN;
    return true;
}

/* jrcxz, loop and xbegin have no condition code. */
static bool displace_branch(struct displaced *code, const struct instruction *branch,
                            const ZydisDecodedInstruction *decoded)
{
    unsigned row = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70;
    if ((decoded->opcode & 0xf0) != row)
        return false;
    displaced_add(code, (uint8_t[6]){0x0f, 0x80 | (decoded->opcode & 0x0f)}, 6);
    displaced_jump(code, 4, PLAN_FIXUP_RELATIVE_32, branch->target);
    return true;
}

static bool displace(struct displaced *code, const struct instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    /* Signal handlers and debuggers know system calls and breakpoints by their addresses. */
    if (!decode_fully(instruction, &decoded) || decoded.meta.category == ZYDIS_CATEGORY_SYSCALL ||
        decoded.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
        (is_rip_relative(&decoded) && decoded.address_width != 64))
        return false;
    /* Intel and AMD disagree on what this prefix does to a branch. */
    if (instruction->flow != FLOW_ON && decoded.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE &&
        !decoded.raw.rex.W)
        return false;
    if (instruction_calls(instruction))
        return displace_call(code, instruction, &decoded);
    if (instruction->flow == FLOW_BRANCH)
        return displace_branch(code, instruction, &decoded);
    if (instruction->flow == FLOW_JUMP)
        add_jump(code, instruction->target);
    else
        add_copy(code, instruction, instruction->bytes, &decoded);
    return true;
}

const struct instruction_set *machine_x86_64(void)
{
    static const struct instruction_set machine = {
        .alignment = 1,
        .jump_size = 5,
        .short_jump_size = 2,
        .has_relative_tables = true,
        .rule_after_call = {.base = DWARF_RSP, .offset = WORD},
        .decode = decode,
        .reads_flags = reads_flags,
        .displace = displace,
        .add_jump = add_jump,
    };
    ZydisDecoderInit(&full_decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    quick_decoder = full_decoder;
    ZydisDecoderEnableMode(&quick_decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
    return &machine;
}
#endif
