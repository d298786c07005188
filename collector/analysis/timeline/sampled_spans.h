/*
 * Adds samples to a walk of the timeline. Their frames come as calls with no flags, nested among the
 * measured ones, and last while sample after sample shows them. Private to analysis/.
 */
#ifndef PMCB_ANALYSIS_SAMPLED_SPANS_H
#define PMCB_ANALYSIS_SAMPLED_SPANS_H

#include "analysis/timeline/timeline.h"

typedef bool timeline_walk_step(const struct profile *profile, const struct timeline_visitor *visitor);

/* Runs `walk`, and then gives the threads that have samples and no records. */
bool walk_with_samples(const struct profile *profile, const struct timeline_visitor *visitor,
                       timeline_walk_step *walk);

#endif
