/* Charges for the time that the timeline has lost, from the stored periods. Private to analysis/. */
#ifndef PMCB_ANALYSIS_LOST_TIME_H
#define PMCB_ANALYSIS_LOST_TIME_H

#include "analysis/timeline/charges.h"

struct lost_time {
    struct time_range *ranges; /* in order */
    size_t count;
};

/* `lost` has one for each thread. */
void lost_time_charge(const struct profile *profile, const struct lost_time *lost,
                      const struct charge_visitor *visitor);

#endif
