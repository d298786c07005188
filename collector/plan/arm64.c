/* arm64, decoded by capstone. */
#include "plan/machine.h"

#ifndef HAVE_CAPSTONE
const struct instruction_set *machine_arm64(void)
{
    return NULL;
}
#else
#include "base/memory.h"
#include <capstone/capstone.h>

enum { FRAME_POINTER = 29, LINK = 30, STACK_POINTER = 31, NONE = 32, WORD = 4, CACHE_BITS = 16 };

enum form {
    FORM_ANYWHERE, /* it means the same at any address */
    FORM_IMMOVABLE,
    FORM_PAGE,    /* adrp */
    FORM_ADDRESS, /* adr */
    FORM_LITERAL, /* ldr of a whole general register, from near the code */
    FORM_ADD,     /* of a constant */
    FORM_COPY,
    FORM_LOAD,
};

/* What an instruction does when it lies at address 0. */
struct meaning {
    uint32_t word;
    uint8_t flow, traits, form;
    uint8_t written, source; /* general registers, or NONE */
    bool is_known, reads_flags, reads_link, writes_link, restores_link;
    int64_t number; /* its target, constant or displacement */
};

static csh disassembler;
static cs_insn *decoded;

static unsigned register_number(unsigned name)
{
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return name - ARM64_REG_X0;
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
        return name - ARM64_REG_W0;
    return name == ARM64_REG_X29   ? FRAME_POINTER
           : name == ARM64_REG_X30 ? LINK
           : name == ARM64_REG_SP  ? STACK_POINTER
                                   : NONE;
}

static unsigned operand_register(const cs_arm64 *detail, int index)
{
    const cs_arm64_op *operand = &detail->operands[index];
    if (index >= detail->op_count)
        return NONE;
    return operand->type == ARM64_OP_REG   ? register_number(operand->reg)
           : operand->type == ARM64_OP_MEM ? register_number(operand->mem.base)
                                           : NONE;
}

#define PACIASP 0xd503233f
#define PACIBSP 0xd503237f
#define XPACLRI 0xd50320ff
#define IS_BTI(word) (((word)&0xffffff3f) == 0xd503241f)
#define IS_BRANCH_OR_SYSTEM(word) (((word) >> 26 & 7) == 5)
#define IS_BRANCH_TO_REGISTER(word) ((word) >> 25 == 0x6b)

/*
 * capstone 4 knows nothing after Armv8.0. Later versions added atomics, vectors and the like, which mean
 * the same anywhere; only among the branches may an unknown instruction depend on its address.
 */
static void describe_unknown(struct meaning *meaning)
{
    static const uint8_t flows[] = {FLOW_INDIRECT_JUMP, FLOW_INDIRECT_CALL, FLOW_RETURN, FLOW_TRAP};
    if (IS_BRANCH_TO_REGISTER(meaning->word)) /* with pointer authentication */
        meaning->flow = flows[meaning->word >> 21 & 3];
    else if (IS_BRANCH_OR_SYSTEM(meaning->word) && meaning->word >> 22 != 0x354)
        meaning->is_known = false;
    if (meaning->word >> 16 == 0) /* udf, which linkers pad with */
        meaning->traits = TRAIT_PADDING;
    if (IS_BRANCH_OR_SYSTEM(meaning->word) || meaning->word >> 16 == 0)
        meaning->form = FORM_IMMOVABLE;
}

static void describe_flow(struct meaning *meaning, const cs_arm64 *detail)
{
    switch (decoded->id) {
    case ARM64_INS_B:
        meaning->reads_flags = detail->cc != ARM64_CC_INVALID && detail->cc < ARM64_CC_AL;
        meaning->flow = meaning->reads_flags ? FLOW_BRANCH : FLOW_JUMP;
        break;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        meaning->flow = FLOW_BRANCH;
        break;
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
        meaning->flow = decoded->id == ARM64_INS_BL ? FLOW_CALL : FLOW_INDIRECT_CALL;
        meaning->writes_link = true;
        meaning->form = FORM_IMMOVABLE;
        break;
    case ARM64_INS_BR:
        meaning->flow = FLOW_INDIRECT_JUMP;
        meaning->source = (uint8_t)operand_register(detail, 0);
        break;
    case ARM64_INS_BRK:
    case ARM64_INS_SVC:
        meaning->form = FORM_IMMOVABLE;
        meaning->flow = decoded->id == ARM64_INS_BRK ? FLOW_TRAP : FLOW_ON;
        break;
    case ARM64_INS_RET:
        meaning->flow = FLOW_RETURN;
        break;
    case ARM64_INS_NOP:
        meaning->traits = TRAIT_PADDING;
        break;
    default:
        if (IS_BRANCH_TO_REGISTER(meaning->word))
            describe_unknown(meaning);
    }
}

static enum form form_of(const cs_arm64 *detail, unsigned written)
{
    bool ends_in_constant = detail->op_count && detail->operands[detail->op_count - 1].type == ARM64_OP_IMM;
    bool is_literal = detail->op_count == 2 && ends_in_constant;
    switch (decoded->id) {
    case ARM64_INS_ADRP:
        return FORM_PAGE;
    case ARM64_INS_ADR:
        return written < STACK_POINTER ? FORM_ADDRESS : FORM_IMMOVABLE;
    case ARM64_INS_ADD:
        return ends_in_constant ? FORM_ADD : FORM_ANYWHERE;
    case ARM64_INS_MOV:
        return ends_in_constant ? FORM_ANYWHERE : FORM_COPY;
    case ARM64_INS_LDR:
        return !is_literal ? FORM_LOAD : written < STACK_POINTER ? FORM_LITERAL : FORM_IMMOVABLE;
    case ARM64_INS_LDRSW:
    case ARM64_INS_PRFM:
        return is_literal ? FORM_IMMOVABLE : FORM_ANYWHERE;
    default:
        return FORM_ANYWHERE;
    }
}

/* capstone 4 often misreports which operands are written, so this goes by their order. */
static void describe_data(struct meaning *meaning, const cs_arm64 *detail)
{
    const char *name = decoded->mnemonic;
    bool is_store = strncmp(name, "st", 2) == 0, is_load = strncmp(name, "ld", 2) == 0;
    bool only_reads = is_store || decoded->id == ARM64_INS_CMP || decoded->id == ARM64_INS_TST;
    int results = only_reads ? 0 : decoded->id == ARM64_INS_LDP ? 2 : 1;
    meaning->written = (uint8_t)(results ? operand_register(detail, 0) : NONE);
    meaning->source = (uint8_t)operand_register(detail, decoded->id == ARM64_INS_STP ? 2 : results ?: 1);
    meaning->form = form_of(detail, meaning->written);
    meaning->reads_flags = detail->cc != ARM64_CC_INVALID;
    bool is_on_stack = (is_store || is_load) && meaning->source == STACK_POINTER;
    for (int i = 0; i < detail->op_count; i++) {
        if (operand_register(detail, i) != LINK)
            continue;
        meaning->restores_link |= i < results && is_on_stack && (results == 2 || detail->writeback);
        meaning->writes_link |= i < results;
        meaning->reads_link |= i >= results && !is_on_stack;
    }
    if (meaning->restores_link || (meaning->form == FORM_ADD && meaning->written == STACK_POINTER))
        meaning->traits |= TRAIT_RELEASES_STACK;
}

static void describe(struct meaning *meaning, uint32_t word)
{
    const uint8_t *bytes = (const uint8_t *)&word;
    *meaning = (struct meaning){.word = word, .is_known = true, .written = NONE, .source = NONE};
    if (word == PACIASP || word == PACIBSP || IS_BTI(word)) {
        meaning->traits = TRAIT_LANDING;
    } else if (word == XPACLRI) {
        meaning->reads_link = true;
    } else if (!cs_disasm_iter(disassembler, &bytes, &(size_t){WORD}, &(uint64_t){0}, decoded)) {
        describe_unknown(meaning);
    } else {
        const cs_arm64 *detail = &decoded->detail->arm64;
        const cs_arm64_op *last = &detail->operands[detail->op_count ? detail->op_count - 1 : 0];
        if (detail->op_count)
            meaning->number = last->type == ARM64_OP_MEM   ? last->mem.disp
                              : last->type == ARM64_OP_IMM ? last->imm
                                                           : 0;
        if (IS_BRANCH_OR_SYSTEM(word))
            describe_flow(meaning, detail);
        else
            describe_data(meaning, detail);
    }
}

/* capstone takes a microsecond for an instruction, and most of a module's are the same as an earlier one. */
static const struct meaning *meaning_of(const struct instruction *instruction)
{
    static struct meaning cache[1 << CACHE_BITS];
    uint32_t word;
    memcpy(&word, instruction->bytes, WORD);
    struct meaning *meaning = &cache[word * UINT32_C(0x9e3779b1) >> (32 - CACHE_BITS)];
    if (!meaning->is_known || meaning->word != word)
        describe(meaning, word);
    return meaning;
}

/* An address takes two instructions: adrp gives its page, and an add or a load the rest. */
static uint64_t follow_address(const struct meaning *meaning, uint64_t address, struct decoding *state)
{
    uint64_t number = (uint64_t)meaning->number, result = 0;
    uint64_t source = meaning->source < STACK_POINTER ? state->addresses[meaning->source] : 0;
    if (meaning->form == FORM_PAGE)
        result = (address & ~UINT64_C(0xfff)) + number;
    else if (meaning->form == FORM_ADDRESS || meaning->form == FORM_LITERAL)
        result = address + number;
    else if ((meaning->form == FORM_ADD || meaning->form == FORM_LOAD) && source && !(source & 0xfff))
        result = source + number;
    else if (meaning->form == FORM_COPY)
        result = source;
    if (meaning->written < STACK_POINTER)
        state->addresses[meaning->written] = result;
    return meaning->flow == FLOW_INDIRECT_JUMP ? source : meaning->form == FORM_PAGE ? 0 : result;
}

static unsigned stack_traits(const struct meaning *meaning, struct decoding *state)
{
    bool loads_saved_link = meaning->form == FORM_LOAD && meaning->source == FRAME_POINTER &&
                            meaning->number == 8 && state->frame && state->frame->base == FRAME_POINTER;
    bool replaces_sp = meaning->written == STACK_POINTER && meaning->source != STACK_POINTER &&
                       meaning->source != FRAME_POINTER && state->frame &&
                       state->frame->base == STACK_POINTER;
    bool reads_return = meaning->word == XPACLRI || (meaning->reads_link && !state->link_is_reused);
    if (meaning->writes_link)
        state->link_is_reused = !meaning->restores_link;
    return (reads_return || loads_saved_link ? TRAIT_READS_RETURN : 0) |
           (replaces_sp ? TRAIT_MOVES_STACK : 0);
}

static bool decode(struct instruction *instruction, size_t available, struct decoding *state)
{
    const struct meaning *meaning = available >= WORD ? meaning_of(instruction) : NULL;
    if (!meaning || !meaning->is_known)
        return false;
    instruction->size = WORD;
    instruction->flow = meaning->flow;
    instruction->target = instruction->address + (uint64_t)meaning->number;
    instruction->reference = follow_address(meaning, instruction->address, state);
    instruction->traits = (uint8_t)(meaning->traits | stack_traits(meaning, state));
    return true;
}

static bool reads_flags(const struct instruction *instruction)
{
    return meaning_of(instruction)->reads_flags;
}

static void add_word(struct displaced *code, uint32_t word)
{
    displaced_add(code, &word, WORD);
}

static void add_jump(struct displaced *code, uint64_t target)
{
    add_word(code, 0x14000000);
    displaced_jump(code, WORD, PLAN_FIXUP_BRANCH_26, target);
}

static void add_page(struct displaced *code, uint32_t result, uint64_t target)
{
    add_word(code, 0x90000000 | result);
    displaced_refer(code, WORD, PLAN_FIXUP_PAGE_21, target);
}

static void add_address(struct displaced *code, uint32_t result, uint64_t target)
{
    add_page(code, result, target);
    add_word(code, 0x91000000 | (uint32_t)(target & 0xfff) << 10 | result << 5 | result);
}

/* The opposite condition, leading over the next instruction. */
static uint32_t opposite_branch(const struct meaning *branch)
{
    bool tests_bit = !branch->reads_flags && branch->word >> 25 & 1;
    uint32_t distance = (tests_bit ? 0x3fffU : 0x7ffffU) << 5, sense = branch->reads_flags ? 1 : 1 << 24;
    return ((branch->word & ~distance) | 2 << 5) ^ sense;
}

static bool displace(struct displaced *code, const struct instruction *instruction)
{
    const struct meaning *meaning = meaning_of(instruction);
    uint32_t result = meaning->word & 31;
    if (meaning->form == FORM_IMMOVABLE)
        return false;
    if (instruction->flow == FLOW_BRANCH)
        add_word(code, opposite_branch(meaning));
    if (instruction_jumps(instruction))
        add_jump(code, instruction->target);
    else if (meaning->form == FORM_PAGE)
        add_page(code, result, (instruction->address & ~UINT64_C(0xfff)) + (uint64_t)meaning->number);
    else if (meaning->form == FORM_ADDRESS || meaning->form == FORM_LITERAL)
        add_address(code, result, instruction->reference);
    else
        add_word(code, meaning->word);
    if (meaning->form == FORM_LITERAL) /* ldr, of the same width */
        add_word(code, 0xb9400000 | (meaning->word & 1 << 30) | result << 5 | result);
    return true;
}

/* The stub has taken the signature off again: see plan_arm64_first_instruction(). */
static void follow_landing(struct displaced *code, const struct instruction *landing)
{
    uint32_t word = meaning_of(landing)->word;
    if (IS_BTI(word))
        return;
    displaced_unwind_as(code, landing->address, 0);
    add_word(code, word);
    code->flags |= word == PACIASP ? PLAN_SIGNED_WITH_A : PLAN_SIGNED_WITH_B;
}

const struct instruction_set *machine_arm64(void)
{
    static const struct instruction_set machine = {
        .alignment = WORD,
        .jump_size = WORD,
        .rule_after_call = {.base = STACK_POINTER},
        .decode = decode,
        .reads_flags = reads_flags,
        .displace = displace,
        .add_jump = add_jump,
        .follow_landing = follow_landing,
    };
    if (!decoded && cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &disassembler) == CS_ERR_OK) {
        cs_option(disassembler, CS_OPT_DETAIL, CS_OPT_ON);
        if (!(decoded = cs_malloc(disassembler)))
            out_of_memory();
    }
    return decoded ? &machine : NULL;
}
#endif
