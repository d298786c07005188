/* Where functions start and end according to .eh_frame, which stripping leaves in place. */
#ifndef PMCB_SYMBOLS_UNWIND_RANGES_H
#define PMCB_SYMBOLS_UNWIND_RANGES_H

#include "symbols/elf_file.h"

/* Points into the file's sections, so it needs no freeing. All zeros if the file has no index. */
struct unwind_ranges {
    const uint8_t *index, *frames;
    size_t count, frames_size;
    uint64_t index_address, frames_address;
};

struct unwind_ranges unwind_ranges_read(const struct elf_file *file);

/* Sets `start` and `end` only if some function covers `address`. */
bool unwind_ranges_find(const struct unwind_ranges *ranges, uint64_t address, uint64_t *start, uint64_t *end);

#endif
