/*
 * The files behind a running process's mappings. By the time that names are looked up they may be deleted
 * or replaced, and some never had a path here: a memfd, or a file in another mount namespace. So they are
 * opened while the process lives, and kept until this one ends.
 */
#ifndef PMCB_SYMBOLS_HELD_FILES_H
#define PMCB_SYMBOLS_HELD_FILES_H

#include "symbols/elf_file.h"
#include "symbols/symbols.h"

/* A line of /proc/PID/maps, or a PERF_RECORD_MMAP2. */
struct mapped_file {
    pid_t pid;
    uint64_t start, end, inode;
    dev_t device; /* only tells files apart; 0 will do */
    const char *path;
};

/* NULL if the file is not ELF or is out of reach. A repeat costs a hash lookup and a stat(). */
const struct module_identity *held_files_add(const struct mapped_file *mapped);

/* This machine's, which all its 64-bit processes share. */
const struct module_identity *held_files_vdso(void);

/* Adds each executable mapping of a process. */
void held_files_add_process(pid_t pid);

/* Adds a file that may be a copy of some module, or those that the shim left in a directory. */
void held_files_add_copy(const char *path);
void held_files_add_copies(const char *directory);

bool held_files_open(struct elf_file *file, const struct module_identity *identity);

/* The debug file that the module's own mount namespace had for it. */
bool held_files_open_debug(struct elf_file *file, const struct module_identity *identity);

#endif
