/* Finds the stretches of each thread's time that a selection asks for. Private to analysis/. */
#ifndef PMCB_ANALYSIS_RANGES_H
#define PMCB_ANALYSIS_RANGES_H

#include "analysis/profile/excerpt.h"
#include "analysis/selection/selection.h"

/* Gives the excerpt its ranges, and returns words for them, which the caller frees. Fails with NULL. */
char *ranges_find(struct profile *whole, const struct selection *selection, struct excerpt *excerpt);

#endif
