/* What a running program did between two looks at its profile. */
#ifndef PMCB_TOP_ACTIVITY_H
#define PMCB_TOP_ACTIVITY_H

#include "analysis/profile/profile.h"

struct top_activity {
    const struct profile *now, *before;
    double seconds; /* between the two; 0 if `before` is NULL, and then changes are totals */

    /* For each function, path and event of `now`, its index in `before`, or NO_INDEX. */
    uint32_t *earlier_function, *earlier_path;
    uint32_t earlier_event[PROFILE_MAX_EVENTS];
};

/* A function or a path, at both moments. */
struct function_activity {
    const struct costs *now, *before; /* `before` is NULL if it is new */
};

struct top_activity activity_between(const struct profile *before, const struct profile *now, double seconds);
void activity_free(struct top_activity *activity);

struct function_activity activity_of_function(const struct top_activity *activity, uint32_t function);
struct function_activity activity_of_path(const struct top_activity *activity, uint32_t path);

/* These are per second. An estimate that was corrected downwards gives 0. */
double activity_calls(const struct top_activity *activity, struct function_activity change);
double activity_self(const struct top_activity *activity, struct function_activity change, unsigned event);
double activity_total(const struct top_activity *activity, struct function_activity change, unsigned event);
double activity_all_calls(const struct top_activity *activity);
double activity_all(const struct top_activity *activity, unsigned event);

#endif
