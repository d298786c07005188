/* A step of diagnose_profile(). Private to analysis/. */
#ifndef PMCB_ANALYSIS_UNPLACED_H
#define PMCB_ANALYSIS_UNPLACED_H

#include "analysis/profile/profile.h"

/* For each event of which much is in no function: a notice with the amount, the cause and the remedy. */
void describe_unplaced(struct profile *profile);

#endif
