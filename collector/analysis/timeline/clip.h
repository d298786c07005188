/* Cuts a walk of the timeline to an excerpt. Private to analysis/. */
#ifndef PMCB_ANALYSIS_CLIP_H
#define PMCB_ANALYSIS_CLIP_H

#include "analysis/profile/excerpt.h"
#include "analysis/timeline/timeline.h"

/* A visitor that passes on to `inner` what lies in the excerpt. */
struct timeline_visitor clip_begin(const struct profile *profile, const struct excerpt *excerpt,
                                   const struct timeline_visitor *inner);
void clip_end(struct timeline_visitor *clipping);

#endif
