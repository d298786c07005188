/* Finds names for a thread's addresses while its binaries are still there. */
#ifndef PMCB_MERGE_NAMING_H
#define PMCB_MERGE_NAMING_H

#include "format/contents.h"
#include "format/names.h"

/* Adds each address that has no real name in `names` yet. */
void name_thread_addresses(struct name_table *names, struct symbols *symbols,
                           const struct stored_thread *thread);

/* After the last thread: adds files, lines and inlined functions, reading each module's DWARF once. */
void name_sources(struct name_table *names);

#endif
