/* Finding a module's functions by name, static ones too. libelf would call the program's allocator. */
#ifndef PMCB_IMAGE_SYMBOLS_H
#define PMCB_IMAGE_SYMBOLS_H

#include "image/modules.h"

typedef void symbol_visitor(const ElfW(Sym) * symbol, const char *name, size_t all_symbols, void *context);

void symbols_visit(const struct module *module, symbol_visitor *visit, void *context);

#endif
