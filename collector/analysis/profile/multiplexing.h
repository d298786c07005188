/* How far a multiplexed count may be off, for having been scaled up. Private to analysis/. */
#ifndef PMCB_ANALYSIS_MULTIPLEXING_H
#define PMCB_ANALYSIS_MULTIPLEXING_H

#include "analysis/profile/thread_reader.h"

/* Of a node's scaled count in one of its thread's columns. It is 0 if the event was counted throughout. */
double multiplexing_variance(const struct thread_reader *reader, const struct stored_node *row,
                             unsigned column);

#endif
