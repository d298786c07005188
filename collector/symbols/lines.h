/* Files and lines from DWARF. A compilation unit's line table is parsed when it is first needed. */
#ifndef PMCB_SYMBOLS_LINES_H
#define PMCB_SYMBOLS_LINES_H

#include "symbols/elf_file.h"

struct lines;

bool lines_are_in(const struct elf_file *file);

/* NULL if the file has none, which the functions below accept. `file` must outlive the result. */
struct lines *lines_open(const struct elf_file *file);
void lines_close(struct lines *lines);

/* Where the function that starts at `address` begins: a path that the caller frees, or NULL. */
char *lines_find(struct lines *lines, uint64_t address, unsigned *line);

/* True only if both addresses are known to come from different compilation units. */
bool lines_in_different_units(const struct lines *lines, uint64_t first, uint64_t second);

#endif
