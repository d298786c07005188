/*
 * When each cost arose: the profile's sums, laid out in time. They come from the timeline, from samples, and
 * from the stored periods where the timeline has lost records. Like the sums, most are estimates unless N
 * is 1.
 */
#ifndef PMCB_ANALYSIS_CHARGES_H
#define PMCB_ANALYSIS_CHARGES_H

#include "analysis/profile/profile.h"

/*
 * Spread evenly over its time, which is on the clock of the thread's run. A sample inside a measured call is
 * also taken off that call, by a charge below zero. So cut off at zero only after adding up.
 */
struct charge {
    uint32_t thread, node, path; /* the root, for what could not be placed */
    struct time_range time;
    double blocked, preempted;
    double variance;                  /* of its cpu time */
    double costs[PROFILE_MAX_EVENTS]; /* self costs; wall includes the waits */
};

/* Charges come in no order. Only `charge` is needed. */
struct charge_visitor {
    void *context;
    bool (*wants_thread)(void *context, uint32_t thread);
    void (*charge)(void *context, const struct charge *charge);
    /* Apart from those: all that a thread spent, and the shim's part of that. They have no path. */
    void (*measured)(void *context, const struct charge *all, const struct charge *shim);
    /* Records are missing here. If `is_known`, periods stand in for them; otherwise nothing does. */
    void (*missing)(void *context, uint32_t thread, struct time_range time, bool is_known);
    /* A sample that only details the cost of a measured node: see NODE_PART. */
    void (*part)(void *context, const struct charge *charge);
};

/* Always covers the whole recording, even if the profile is a selection. */
void charges_walk(const struct profile *profile, const struct charge_visitor *visitor);

#endif
