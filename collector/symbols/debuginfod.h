/* Downloads debug files, only if the user has set DEBUGINFOD_URLS and libdebuginfod is installed. */
#ifndef PMCB_SYMBOLS_DEBUGINFOD_H
#define PMCB_SYMBOLS_DEBUGINFOD_H

#include "symbols/elf_file.h"

struct debuginfod;

/* Costs nothing: the library, which brings libcurl with it, is loaded at the first fetch. */
struct debuginfod *debuginfod_new(void);
void debuginfod_free(struct debuginfod *debuginfod);

bool debuginfod_fetch(struct debuginfod *debuginfod, struct elf_file *found, struct build_id id);

/* What the user can do to get names from debuginfod, as the end of a sentence; "" if nothing. */
const char *debuginfod_advice(const struct debuginfod *debuginfod);

#endif
