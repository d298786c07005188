/* Names for addresses in a module's data. Few are asked for, so the symbols are searched and not indexed. */
#ifndef PMCB_SYMBOLS_VARIABLES_H
#define PMCB_SYMBOLS_VARIABLES_H

#include "symbols/module.h"

/* As symbols_variable(). */
char *module_name_variable(const struct module *module, uint64_t address);

#endif
