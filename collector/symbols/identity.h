/* A file is recognised by its build id or, if it has none, by its size and modification time. */
#ifndef PMCB_SYMBOLS_IDENTITY_H
#define PMCB_SYMBOLS_IDENTITY_H

#include "symbols/elf_file.h"
#include "symbols/symbols.h"

uint64_t modification_time(const struct stat *status);

/* The result points to `path` and `build_id`. */
struct module_identity identity_of_file(const struct elf_file *file, const char *path,
                                        uint8_t build_id[MAX_BUILD_ID_BYTES]);

/* Paths play no part. */
bool identities_match(const struct module_identity *a, const struct module_identity *b);
bool file_has_identity(const struct elf_file *file, const struct module_identity *identity);

/* The kernel adds " (deleted)" to the path of a file that is gone. */
size_t length_without_deleted(const char *path);

#endif
