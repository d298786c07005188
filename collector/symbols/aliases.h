/* Compilers and linkers fold functions whose code is the same into one, which then has all their names. */
#ifndef PMCB_SYMBOLS_ALIASES_H
#define PMCB_SYMBOLS_ALIASES_H

#include "symbols/table.h"

/*
 * The other functions at the address of `entry`, which is shown as `name`: "a, b, c and 2 more", for the
 * caller to free. NULL if its other names are only spellings, as __read is of read.
 */
char *aliases_list(const struct symbol_table *table, const struct table_entry *entry, const char *name);

#endif
