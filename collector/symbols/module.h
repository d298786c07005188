/* One module's files: which of them can be trusted to be what ran, and which function lies where. */
#ifndef PMCB_SYMBOLS_MODULE_H
#define PMCB_SYMBOLS_MODULE_H

#include "symbols/debuginfod.h"
#include "symbols/lines.h"
#include "symbols/symbols.h"
#include "symbols/table.h"
#include "symbols/unwind_ranges.h"

/* Why a function of the module may have no name. */
enum module_gap {
    GAP_CHANGED,
    GAP_MISSING,
    GAP_UNREADABLE,
    GAP_STRIPPED,
    GAP_NO_REMEDY, /* generated code, the vdso */
};

struct module {
    struct elf_file binary, debug; /* either may be absent */
    struct symbol_table table;
    struct unwind_ranges unwind_ranges;
    struct lines *lines;
    enum module_gap gap;
};

/* Never fails: with nothing to read, nothing has a name. Leaves no descriptor open. */
void module_load(struct module *module, const struct module_identity *identity,
                 struct debuginfod *debuginfod);
void module_unload(struct module *module);

/* The function at `address`, or NULL if it has no name. Either way `start` is its start, if known. */
const struct table_entry *module_find_function(struct module *module, uint64_t address, uint64_t *start);

#endif
