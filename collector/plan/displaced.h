/* The code that runs in place of the instructions that a patch covers, while it is being written. */
#ifndef PMCB_PLAN_DISPLACED_H
#define PMCB_PLAN_DISPLACED_H

#include "plan.h"

enum { MAX_DISPLACED_INSTRUCTIONS = 128, MAX_DISPLACED_NOTES = 4 * MAX_DISPLACED_INSTRUCTIONS };

struct displaced_fixup {
    struct plan_fixup stored;
    bool is_jump; /* so it may be turned to the displaced copy of its target */
};

struct displaced {
    uint64_t function_start;
    size_t size, fixup_count, origin_count;
    uint8_t flags; /* enum plan_flag */
    bool overflowed;
    uint8_t bytes[PLAN_MAX_CODE_BYTES];
    struct displaced_fixup fixups[MAX_DISPLACED_NOTES];
    struct plan_origin origins[MAX_DISPLACED_NOTES];
};

void displaced_start(struct displaced *code, uint64_t function_start);
void displaced_add(struct displaced *code, const void *bytes, size_t size);

/* These make the bytes from `back` before the end refer to an address of the module. */
void displaced_refer(struct displaced *code, size_t back, enum plan_fixup_kind kind, uint64_t target);
void displaced_jump(struct displaced *code, size_t back, enum plan_fixup_kind kind, uint64_t target);

/* What is added from now on unwinds as `address` does, once `pushed` bytes are taken off the stack. */
void displaced_unwind_as(struct displaced *code, uint64_t address, unsigned pushed);

#endif
