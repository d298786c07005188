/* Files, lines and inlined functions from DWARF, for many addresses at once. */
#ifndef PMCB_SYMBOLS_LINES_H
#define PMCB_SYMBOLS_LINES_H

#include "symbols/dwarf_file.h"
#include "symbols/symbols.h"

/* As symbols_locate(). Each compilation unit is read once, and only if it holds one of the addresses. */
void lines_locate(struct dwarf_file *file, const uint64_t *addresses, size_t count, source_visitor *visit,
                  void *context);

#endif
