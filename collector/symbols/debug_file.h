/* Finds the separate file that holds a stripped module's symbols and DWARF. Every find is verified. */
#ifndef PMCB_SYMBOLS_DEBUG_FILE_H
#define PMCB_SYMBOLS_DEBUG_FILE_H

#include "symbols/elf_file.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* Under each debug directory: those in PMCB_DEBUG_DIRS, then the system's. */
bool debug_file_by_build_id(struct elf_file *found, struct build_id id);
bool debug_file_in_directory(struct elf_file *found, struct build_id id, const char *directory);

/* By the .gnu_debuglink of `binary`, which is at `path` or where that leads. */
bool debug_file_by_link(struct elf_file *found, const struct elf_file *binary, const char *path);

/* MiniDebugInfo: a file of symbols that Fedora and RHEL compress into a section of the binary. */
bool debug_file_embedded(struct elf_file *found, const struct elf_file *binary);

/* The file in which dwz put the DWARF that `debug` shares with other files. */
bool debug_file_shared_part(struct elf_file *found, const struct elf_file *debug);

#endif
