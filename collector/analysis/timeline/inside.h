/* What went on inside single calls and regions. */
#ifndef PMCB_ANALYSIS_INSIDE_H
#define PMCB_ANALYSIS_INSIDE_H

#include "analysis/timeline/distribution.h"

enum { INSIDE_WAITS = 3 };

struct inside_part {
    uint32_t path;
    uint64_t cost;
};

struct inside {
    struct worst_call call;
    unsigned event;

    /* The deepest path that holds most of the call's cost, with callees but without preemption. */
    struct inside_part main;
    uint64_t blocked, preempted;
    struct inside_part waits[INSIDE_WAITS]; /* where it was blocked, longest first */
    unsigned wait_count;
};

/* Fills in the rest of each from its `call` and `event`, in one walk of the timeline. */
void insides_find(const struct profile *profile, struct inside *insides, size_t count);

#endif
