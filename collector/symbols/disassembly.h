/* Machine code as text, for x86-64 and arm64, whichever this machine is. */
#ifndef PMCB_SYMBOLS_DISASSEMBLY_H
#define PMCB_SYMBOLS_DISASSEMBLY_H

#include "symbols/elf_file.h"

struct disassembled {
    uint64_t address, target; /* of a direct call or jump; otherwise 0 */
    unsigned size;
    char *text;
};

struct disassembly {
    struct disassembled *each;
    size_t count;
};

/* Adds the instructions from `start` up to `end`. Fails if this build cannot read the file's code. */
bool disassembly_add(struct disassembly *code, const struct elf_file *file, uint64_t start, uint64_t end);
void disassembly_free(struct disassembly *code);

#endif
