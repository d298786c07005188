/* Which compilation unit holds an address. The index is made here because clang writes no .debug_aranges. */
#ifndef PMCB_SYMBOLS_UNITS_H
#define PMCB_SYMBOLS_UNITS_H

#include <elfutils/libdw.h>
#include <stdint.h>

struct unit_ranges {
    struct unit_range *sorted; /* the caller frees it */
    size_t count;
};

struct unit_ranges unit_ranges_read(Dwarf *dwarf);

/* The offset of the unit's entry, or 0 if no unit holds the address. */
Dwarf_Off unit_ranges_find(const struct unit_ranges *ranges, uint64_t address);

#endif
