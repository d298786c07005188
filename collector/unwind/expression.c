#include "unwind/expression.h"

#include <dwarf.h>

enum { MAX_DEPTH = 16 };

struct machine {
    const struct recipe_inputs *inputs;
    uint64_t values[MAX_DEPTH];
    unsigned depth;
    bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_DEPTH)
        machine->failed = true;
    else
        machine->values[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, unsigned below_top)
{
    machine->failed |= below_top >= machine->depth;
    return machine->failed ? 0 : machine->values[machine->depth - 1 - below_top];
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= !machine->failed;
    return value;
}

static bool load(const struct recipe_inputs *inputs, uint64_t address, uint64_t *word)
{
    if (inputs->constants)
        return constant_read(inputs->constants, address, word);
    return stack_read(inputs->stack, address, word);
}

static void dereference(struct machine *machine, uint64_t bytes)
{
    uint64_t word = 0, address = pop(machine);
    machine->failed = machine->failed || !load(machine->inputs, address, &word);
    push(machine, bytes < sizeof word ? word & ((UINT64_C(1) << 8 * bytes) - 1) : word);
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    const struct registers *registers = machine->inputs->registers;
    machine->failed |= !register_is_known(registers, number);
    push(machine, machine->failed ? 0 : registers->value[number] + offset);
}

static bool combine(uint8_t atom, uint64_t a, uint64_t b, uint64_t *result)
{
    switch (atom) {
        // clang-format off
    case DW_OP_plus:  *result = a + b; break;
    case DW_OP_minus: *result = a - b; break;
    case DW_OP_mul:   *result = a * b; break;
    case DW_OP_and:   *result = a & b; break;
    case DW_OP_or:    *result = a | b; break;
    case DW_OP_xor:   *result = a ^ b; break;
    case DW_OP_shl:   *result = a << (b & 63); break;
    case DW_OP_shr:   *result = a >> (b & 63); break;
    case DW_OP_shra:  *result = (uint64_t)((int64_t)a >> (b & 63)); break;
    case DW_OP_eq:    *result = a == b; break;
    case DW_OP_ne:    *result = a != b; break;
    case DW_OP_ge:    *result = (int64_t)a >= (int64_t)b; break;
    case DW_OP_gt:    *result = (int64_t)a > (int64_t)b; break;
    case DW_OP_le:    *result = (int64_t)a <= (int64_t)b; break;
    case DW_OP_lt:    *result = (int64_t)a < (int64_t)b; break;
        // clang-format on
    default:
        return false;
    }
    return true;
}

static void execute_binary(struct machine *machine, uint8_t atom)
{
    uint64_t b = pop(machine), a = pop(machine), result = a;
    if (atom == DW_OP_swap)
        push(machine, b);
    else
        machine->failed |= !combine(atom, a, b, &result);
    push(machine, result);
}

static void execute(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(machine, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(machine, op->number, op->number2);
    case DW_OP_call_frame_cfa:
        return push(machine, machine->inputs->cfa);
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + op->number);
    case DW_OP_deref:
        return dereference(machine, sizeof(uint64_t));
    case DW_OP_deref_size:
        return dereference(machine, op->number);
    case DW_OP_dup:
    case DW_OP_over:
        return push(machine, peek(machine, op->atom == DW_OP_over));
    case DW_OP_drop:
        return (void)pop(machine);
    default:
        return execute_binary(machine, op->atom);
    }
}

static struct machine evaluate(const struct recipe *recipe, const struct recipe_inputs *inputs)
{
    struct machine machine = {.inputs = inputs};
    for (unsigned i = 0; i < recipe->op_count && !machine.failed; i++)
        execute(&machine, &recipe->ops[i]);
    return machine;
}

bool recipe_find_slot(const struct recipe *recipe, const struct recipe_inputs *inputs, uint64_t *address)
{
    if (recipe->kind != SAVED_AT_EXPRESSION)
        return false;
    struct machine machine = evaluate(recipe, inputs);
    *address = pop(&machine);
    return !machine.failed;
}

bool recipe_follow(const struct recipe *recipe, const struct recipe_inputs *inputs, uint64_t *value)
{
    if (recipe->kind == SAVED_AT_CFA)
        return stack_read(inputs->stack, inputs->cfa + (uint64_t)recipe->offset, value);
    if (recipe->kind == REGISTER_PLUS_OFFSET) {
        *value = inputs->registers->value[recipe->source] + (uint64_t)recipe->offset;
        return register_is_known(inputs->registers, recipe->source);
    }
    struct machine machine = evaluate(recipe, inputs);
    if (recipe->kind == SAVED_AT_EXPRESSION)
        dereference(&machine, sizeof *value);
    *value = pop(&machine);
    return !machine.failed;
}
