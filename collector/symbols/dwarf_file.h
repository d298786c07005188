/*
 * An ELF file made ready for libdw. It is mapped, so that of gigabytes of DWARF only what is needed is read.
 * While one is open, a file that is cut short reads as zeros instead of raising SIGBUS.
 */
#ifndef PMCB_SYMBOLS_DWARF_FILE_H
#define PMCB_SYMBOLS_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

struct dwarf_file;

bool dwarf_is_in(const struct elf_file *file);

/* NULL if the file has no DWARF that can be read. `file` must stay open meanwhile. */
struct dwarf_file *dwarf_file_open(const struct elf_file *file);
void dwarf_file_close(struct dwarf_file *dwarf);

/* libdw keeps all that it has parsed. This frees that, and gives a handle in place of the last one. */
Dwarf *dwarf_file_restart(struct dwarf_file *dwarf);

/* If so, nothing that was read can be trusted. */
bool dwarf_file_was_modified(const struct dwarf_file *dwarf);

#endif
