/* Takes over as the collector of runs that are already going. */
#ifndef PMCB_FOLLOW_H
#define PMCB_FOLLOW_H

#include "record/kernel_options.h"

/*
 * Drains the runs in `paths`, which end with NULL, until all have ended or a signal asks us to stop.
 * Returns false, after a message, for bad options.
 */
bool follow_runs(const char *const *paths, const struct kernel_options *kernel);

#endif
