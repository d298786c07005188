/* What one recording says of a cost, and how sure that is. Private to analysis/. */
#ifndef PMCB_ANALYSIS_COST_SAMPLES_H
#define PMCB_ANALYSIS_COST_SAMPLES_H

#include "analysis/comparison/change.h"
#include "analysis/profile/profile.h"

enum { EVENT_CALLS = PROFILE_MAX_EVENTS }; /* may stand for an event in these two */
struct cost_sample sample_of_path(const struct profile *profile, const struct path *path, unsigned event);
double whole_cost(const struct profile *profile, unsigned event);

/* How much it was preempted, of the time that it could have run. */
double busy_share(const struct totals *totals);

/* How far the estimates and the shim's share are from adding up to what was measured. */
double discrepancy(const struct totals *totals, unsigned event);

#endif
