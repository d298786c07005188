/* The functions, inlined or not, that hold some addresses of one compilation unit. */
#ifndef PMCB_SYMBOLS_SCOPES_H
#define PMCB_SYMBOLS_SCOPES_H

#include <elfutils/libdw.h>
#include <stdint.h>

struct scope {
    Dwarf_Die entry;
    const struct scope *outer; /* what it was inlined into, or NULL */
    struct scope *made_before;
};

struct scoped_address {
    uint64_t address;
    const struct scope *scope; /* the innermost; NULL if the unit has no function there */
    Dwarf_Off unit;
    size_t index; /* the caller's own */
};

/* Walks the unit once for all addresses, which must be sorted. Returns what to give to scopes_free(). */
struct scope *scopes_find(Dwarf_Die *unit, struct scoped_address *addresses, size_t count);
void scopes_free(struct scope *scopes);

/*
 * A declaration's name after those of the namespaces, types and functions around it. The caller frees it.
 * `around` becomes the innermost of those.
 */
char *scopes_qualified_name(Dwarf_Die *declaration, Dwarf_Die *around);

#endif
