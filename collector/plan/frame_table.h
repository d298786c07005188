/* .eh_frame, as far as planning needs it: where code lies, and where its caller's stack begins. */
#ifndef PMCB_PLAN_FRAME_TABLE_H
#define PMCB_PLAN_FRAME_TABLE_H

#include "symbols/elf_file.h"

struct byte_span {
    const uint8_t *next, *end;
};

/* A frame description entry. It points into the file's section. */
struct frame_entry {
    uint64_t start, size;
    struct byte_span common_program, program;
    uint32_t code_factor;
    int32_t data_factor;
    uint32_t return_column;
    bool is_signal_frame;
};

/* In the order of the file. Those that cannot be understood are left out. Free the array. */
struct frame_entry *frame_table_read(const struct elf_file *file, size_t *count);

enum { NO_REGISTER = -1, REMEMBERED_RULES = 8 };

/* The canonical frame address is a register, by its DWARF number, plus an offset. */
struct cfa_rule {
    int base; /* NO_REGISTER if it takes an expression, or is not known */
    int64_t offset;
    bool is_outermost;
};

/* libdw runs an entry's program from the start for each address, which is too slow for every instruction. */
struct frame_cursor {
    const struct frame_entry *entry;
    struct byte_span program;
    uint64_t valid_until;
    struct cfa_rule rule, remembered[REMEMBERED_RULES];
    unsigned depth;
};

void frame_cursor_start(struct frame_cursor *cursor, const struct frame_entry *entry /* or NULL */);

/* Addresses must not go down. */
const struct cfa_rule *frame_cursor_rule(struct frame_cursor *cursor, uint64_t address);

#endif
