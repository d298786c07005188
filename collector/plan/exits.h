/* Where a function's calls end, for probes that must leave its return address alone. */
#ifndef PMCB_PLAN_EXITS_H
#define PMCB_PLAN_EXITS_H

#include "plan/survey.h"

enum { MAX_EXITS = 32 };

struct exits {
    uint64_t addresses[MAX_EXITS]; /* at each, the stack pointer is what it was at the entry */
    size_t count;
    bool are_too_many;
    bool leave_early; /* one is a tail call that cannot be followed */
};

/* Follows jumps to fragments and to other functions. Returns PLAN_OK, or why calls cannot be counted. */
enum plan_reason exits_find(const struct survey *survey, uint64_t function, struct exits *exits);

#endif
