/* A module's call frame information, turned into a small rule for each address when it is first needed. */
#ifndef PMCB_UNWIND_RULES_H
#define PMCB_UNWIND_RULES_H

#include "symbols/symbols.h"
#include "unwind/registers.h"
#include <elfutils/libdw.h>

enum recipe_kind { SAVED_AT_CFA, REGISTER_PLUS_OFFSET, SAVED_AT_EXPRESSION, VALUE_OF_EXPRESSION };

/* How to find the CFA, or one of the caller's registers. */
struct recipe {
    uint8_t kind, target, source;
    uint8_t op_count;
    int32_t offset;
    Dwarf_Op *ops;
};

struct frame_rule {
    uint64_t function; /* the start of its FDE; the address itself if that is not known */
    bool is_signal_frame, is_outermost;
    uint8_t count;
    struct recipe cfa, recipes[]; /* callee-saved registers that have none are unchanged */
};

struct rule_table;

/* NULL if the file cannot be read. `identity` must outlast the table. */
struct rule_table *rule_table_open(const struct module_identity *identity);
void rule_table_close(struct rule_table *table);

/* The virtual address that a file offset has, where `size` bytes from it are mapped as code. */
uint64_t rule_table_address(const struct rule_table *table, uint64_t offset, uint64_t size);

/* NULL if the module says nothing of that address. */
const struct frame_rule *rule_table_find(struct rule_table *table, uint64_t address);

/* True in the few instructions at the module's entry point, which often have no rule and never a caller. */
bool rule_table_is_entry(const struct rule_table *table, uint64_t address);

/* True in its PLT, whose entries leave the stack alone. */
bool rule_table_is_plt(const struct rule_table *table, uint64_t address);

/* True if gcc gave the module hooks after inlining. */
bool rule_table_has_late_hooks(const struct rule_table *table);

#endif
