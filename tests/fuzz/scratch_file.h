/* A file in memory, for parsers that take a path. */
#ifndef PMCB_FUZZ_SCRATCH_FILE_H
#define PMCB_FUZZ_SCRATCH_FILE_H

#include <stddef.h>

/* Replaces its contents and returns its path. */
const char *scratch_file(const void *bytes, size_t size);

#endif
