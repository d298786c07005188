/* Steps for which there is no rule, or no register to follow it with. Private to unwind/. */
#ifndef PMCB_UNWIND_GUESS_H
#define PMCB_UNWIND_GUESS_H

#include "unwind/walk.h"

/* From code with no call frame information, by what its instructions or its frame pointer say. */
bool guess_caller(struct walker *walker, const struct code_place *place, struct walk_cursor *caller,
                  uint64_t *cfa);

/* Finds the CFA of a frame whose rule needs a register that is not known. `function` is absolute. */
bool guess_cfa(struct walker *walker, const struct frame_rule *rule, uint64_t function, uint64_t *cfa);

/* True, with `caller` set, if the cursor is where a signal handler returns and no rule is to be trusted. */
bool guess_signal_frame(struct walker *walker, const struct code_place *place, struct walk_cursor *caller);

/* Where the direct call before a return address leads, if that function starts by calling a hook; or 0. */
uint64_t guess_hooked_callee(const struct walker *walker, uint64_t return_address);

#endif
