/* Looks in a module's files for a function that a user named, and that no recording shows. */
#ifndef PMCB_SYMBOLS_NAME_SEARCH_H
#define PMCB_SYMBOLS_NAME_SEARCH_H

#include "symbols/symbols.h"

/* Start with {glob}, and give it one module after another. Text is NULL until found. */
struct name_search {
    const char *glob;
    char *defined_in;                /* the base name of a module that has a symbol for it */
    char *inlined_in, *host;         /* of one that only has inlined copies, and a function that holds one */
    char *misspelt, *longer;         /* the nearest name, and the shortest that contains the glob's text */
    unsigned distance;               /* of `misspelt` */
    bool lacks_symbols, lacks_dwarf; /* some module does */
};

void name_search_module(struct name_search *search, const struct module_identity *identity);
void name_search_free(struct name_search *search);

#endif
