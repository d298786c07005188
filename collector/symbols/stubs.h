/* Names for code that has no symbol but only leads to code that has. x86-64 and arm64. */
#ifndef PMCB_SYMBOLS_STUBS_H
#define PMCB_SYMBOLS_STUBS_H

#include "symbols/table.h"

/* Adds each PLT entry under the name of the function that it jumps to. The table must be sorted before. */
void stubs_add_plt(struct symbol_table *table, const struct elf_file *file);

/* Some exports of the vdso are one jump to a body with no name. Adds each body as a piece of its export. */
void stubs_add_vdso_bodies(struct symbol_table *table, const struct elf_file *vdso);

#endif
