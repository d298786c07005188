#include "unwind/guess.h"
#include "base/arrays.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), LARGEST_GUESSED_FRAME = 1 << 20 };

/* Both architectures keep the caller's frame pointer, and then the return address, where theirs points. */
static bool follow_frame_pointer(struct walker *walker, struct walk_cursor *caller, uint64_t *cfa)
{
    const struct registers *registers = &walker->cursor.registers;
    uint64_t frame = registers->value[REGISTER_FP], outer, return_address;
    if (!register_is_known(registers, REGISTER_FP) || frame % WORD ||
        frame - registers->value[REGISTER_SP] > LARGEST_GUESSED_FRAME)
        return false;
    *cfa = frame + 2 * WORD;
    if (!stack_read(&walker->stack, frame, &outer) ||
        !stack_read(&walker->stack, frame + WORD, &return_address))
        return false;
    *caller = (struct walk_cursor){.has_returned = true};
    register_set(&caller->registers, REGISTER_FP, outer);
    register_set(&caller->registers, REGISTER_PC, plain_code_address(return_address));
#ifdef __x86_64__
    register_set(&caller->registers, REGISTER_SP, *cfa);
#else
    caller->registers.value[REGISTER_SP] = *cfa; /* a lower bound: the pair may be anywhere in the frame */
#endif
    return true;
}

static void return_to(const struct walker *walker, uint64_t address, uint64_t sp, struct walk_cursor *caller)
{
    *caller = (struct walk_cursor){walker->cursor.registers, true};
    caller->registers.known &= CALLEE_SAVED;
    register_set(&caller->registers, REGISTER_PC, plain_code_address(address));
    register_set(&caller->registers, REGISTER_SP, sp);
}

#ifdef __x86_64__

enum { LARGEST_SCANNED_FRAME = 16 << 10 };

static bool is_code(const struct walker *walker, uint64_t address)
{
    struct code_place place;
    return walker->locate(walker->context, address, &place);
}

/* `code` is the eight bytes before a return address. */
static bool ends_in_call(const uint8_t code[CONSTANT_BYTES])
{
    for (int length = 2; length <= 7; length++)
        if (code[8 - length] == 0xff && (code[9 - length] & 0x38) == 0x10)
            return true;
    return code[3] == 0xe8;
}

static bool is_return_address(const struct walker *walker, uint64_t address)
{
    uint8_t code[CONSTANT_BYTES];
    return is_code(walker, address) && constant_read(walker->constants, address - sizeof code, code) &&
           ends_in_call(code);
}

/* A function that leaves rbp alone would be given the return address of some outer one, which has rules. */
static bool called_other_code(const struct walker *walker, const struct code_place *place,
                              uint64_t return_address)
{
    uint8_t code[CONSTANT_BYTES];
    int32_t distance;
    struct code_place callee;
    if (!constant_read(walker->constants, return_address - sizeof code, code))
        return place->rules; /* the process may be gone, and generated code has nothing else to go by */
    if (code[3] != 0xe8)
        return false;
    memcpy(&distance, code + 4, sizeof distance);
    return walker->locate(walker->context, return_address + (uint64_t)distance, &callee) && callee.rules &&
           !rule_table_is_plt(callee.rules, callee.address) && rule_table_find(callee.rules, callee.address);
}

/* How far above the stack pointer the return address is, where the next instructions tell; otherwise -1. */
static int return_slot(const struct walker *walker)
{
    uint8_t code[CONSTANT_BYTES];
    if (!constant_read(walker->constants, walker->cursor.registers.value[REGISTER_PC], code))
        return -1;
    if (!memcmp(code, "\x48\x83\xc4", 3) && code[3] < 0x80 && code[4] == 0xc3) /* add $n, %rsp; ret */
        return code[3];
    if (walker->cursor.has_returned)
        return -1;
    if (!memcmp(code, "\x48\x89\xe5", 3) || !memcmp(code, "\x48\x8b\xec", 3)) /* mov %rsp, %rbp */
        return WORD;
    return -1;
}

bool guess_caller(struct walker *walker, const struct code_place *place, struct walk_cursor *caller,
                  uint64_t *cfa)
{
    uint64_t sp = walker->cursor.registers.value[REGISTER_SP], address;
    int slot = return_slot(walker);
    /* A function that has no frame, or not yet, has its return address on top. */
    if (slot < 0 && !walker->cursor.has_returned && stack_read(&walker->stack, sp, &address) &&
        is_return_address(walker, address))
        slot = 0;
    if (slot < 0)
        return follow_frame_pointer(walker, caller, cfa) &&
               !called_other_code(walker, place, caller->registers.value[REGISTER_PC]);
    *cfa = sp + (uint64_t)slot + WORD;
    if (!stack_read(&walker->stack, *cfa - WORD, &address))
        return false;
    return_to(walker, address, *cfa, caller);
    return true;
}

uint64_t guess_hooked_callee(const struct walker *walker, uint64_t return_address)
{
    uint8_t code[CONSTANT_BYTES];
    int32_t distance;
    if (!constant_read(walker->constants, return_address - sizeof code, code) || code[3] != 0xe8)
        return 0;
    memcpy(&distance, code + 4, sizeof distance);
    uint64_t target = return_address + (uint64_t)distance;
    if (!constant_read(walker->constants, target, code))
        return 0;
    const uint8_t *first = code + (memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4); /* endbr64 */
    return *first == 0xe8 || !memcmp(first, "\xff\x15", 2) ? target : 0;
}

/* Directly, or through a slot of the GOT. */
static bool follows_call_of(const struct walker *walker, uint64_t address, uint64_t function)
{
    uint8_t code[CONSTANT_BYTES];
    int32_t distance;
    if (!is_code(walker, address) || !constant_read(walker->constants, address - sizeof code, code))
        return false;
    memcpy(&distance, code + 4, sizeof distance);
    uint64_t target = address + (uint64_t)distance;
    if (code[2] == 0xff && code[3] == 0x15)
        return constant_read(walker->constants, target, &target) && target == function;
    return code[3] == 0xe8 && target == function;
}

/*
 * /proc tells only where a blocked thread's stack and program counter are. A frame that rbp would locate
 * ends at the first return address that follows a call of this very function.
 */
bool guess_cfa(struct walker *walker, const struct frame_rule *rule, uint64_t function, uint64_t *cfa)
{
    enum { ALIGNMENT = 16 };
    uint64_t sp = walker->cursor.registers.value[REGISTER_SP], address;
    if (rule->cfa.kind != REGISTER_PLUS_OFFSET || rule->cfa.source != REGISTER_FP)
        return false;
    for (*cfa = (sp | (ALIGNMENT - 1)) + 1;
         *cfa - sp < LARGEST_SCANNED_FRAME && stack_read(&walker->stack, *cfa - WORD, &address);
         *cfa += ALIGNMENT) {
        if (follows_call_of(walker, address, function))
            return true;
    }
    return false;
}

/* The C libraries describe it. */
bool guess_signal_frame(struct walker *walker, const struct code_place *place, struct walk_cursor *caller)
{
    (void)walker, (void)place, (void)caller;
    return false;
}

#else

uint64_t guess_hooked_callee(const struct walker *walker, uint64_t return_address)
{
    (void)walker, (void)return_address;
    return 0;
}

bool guess_caller(struct walker *walker, const struct code_place *place, struct walk_cursor *caller,
                  uint64_t *cfa)
{
    const struct registers *registers = &walker->cursor.registers;
    if (walker->cursor.has_returned || !register_is_known(registers, REGISTER_RETURN))
        return follow_frame_pointer(walker, caller, cfa);
    uint64_t link = plain_code_address(registers->value[REGISTER_RETURN]), saved;
    struct code_place linked;
    /* Code that the link register leads out of has made no call. It has a frame only if that holds the link.
     */
    bool is_plt = place->rules && rule_table_is_plt(place->rules, place->address);
    bool leads_out = walker->locate(walker->context, link, &linked) && linked.rules &&
                     rule_table_find(linked.rules, linked.address - 1);
    bool has_frame = register_is_known(registers, REGISTER_FP) &&
                     stack_read(&walker->stack, registers->value[REGISTER_FP] + WORD, &saved) &&
                     plain_code_address(saved) == link;
    if (!is_plt && (!leads_out || has_frame))
        return follow_frame_pointer(walker, caller, cfa);
    *cfa = registers->value[REGISTER_SP];
    return_to(walker, link, *cfa, caller);
    if (place->rules && !is_plt) /* it may have made room for its variables */
        caller->registers.known &= ~(UINT64_C(1) << REGISTER_SP);
    return true;
}

/* After a step by frame pointer the stack pointer is not known, but the rule says where x29 points. */
bool guess_cfa(struct walker *walker, const struct frame_rule *rule, uint64_t function, uint64_t *cfa)
{
    const struct registers *registers = &walker->cursor.registers;
    (void)function;
    for (const struct recipe *recipe = rule->recipes; recipe < END_OF(rule->recipes, rule->count); recipe++) {
        if (recipe->target == REGISTER_FP && recipe->kind == SAVED_AT_CFA) {
            *cfa = registers->value[REGISTER_FP] - (uint64_t)recipe->offset;
            return register_is_known(registers, REGISTER_FP);
        }
    }
    return false;
}

bool guess_signal_frame(struct walker *walker, const struct code_place *place, struct walk_cursor *caller)
{
    enum { SAVED_REGISTERS = 128 + 176 + 8 }; /* past the siginfo, the ucontext's head and a fault address */
    static const uint32_t sigreturn[] = {0xd2801168, 0xd4000001}; /* mov x8, #139; svc #0 */
    const struct registers *registers = &walker->cursor.registers;
    const struct frame_rule *rule = place->rules ? rule_table_find(place->rules, place->address) : NULL;
    uint32_t code[2];
    if ((rule && !rule->is_signal_frame) ||
        !constant_read(walker->constants, registers->value[REGISTER_PC], code) ||
        memcmp(code, sigreturn, sizeof code) != 0)
        return false;
    *caller = (struct walk_cursor){0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uint64_t value;
        if (stack_read(&walker->stack, registers->value[REGISTER_SP] + SAVED_REGISTERS + number * WORD,
                       &value))
            register_set(&caller->registers, number, value);
    }
    return true;
}

#endif
