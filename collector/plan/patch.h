/* Choosing the patch for one function, and moving the instructions that it covers. */
#ifndef PMCB_PLAN_PATCH_H
#define PMCB_PLAN_PATCH_H

#include "plan/survey.h"

struct patch {
    uint64_t address, island; /* `island` is 0 unless the jump is short */
    unsigned size;
    uint64_t original_end; /* of all that is overwritten or displaced */
    struct displaced code;
};

/* Uses up the padding that the patch needs. Returns PLAN_OK, or why the function cannot be patched. */
enum plan_reason patch_choose(struct survey *survey, struct routine *function, struct patch *patch);

#endif
