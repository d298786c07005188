/* The DWARF expressions that call frame information uses: in PLTs, signal frames and realigned stacks. */
#ifndef PMCB_UNWIND_EXPRESSION_H
#define PMCB_UNWIND_EXPRESSION_H

#include "unwind/memory.h"
#include "unwind/rules.h"

struct recipe_inputs {
    const struct registers *registers;
    uint64_t cfa;
    struct stack_view *stack;
    struct constant_memory *constants; /* NULL unless what is off the stack can be trusted not to change */
};

bool recipe_follow(const struct recipe *recipe, const struct recipe_inputs *inputs, uint64_t *value);

/* Where the value is saved, if an expression says that. */
bool recipe_find_slot(const struct recipe *recipe, const struct recipe_inputs *inputs, uint64_t *address);

#endif
