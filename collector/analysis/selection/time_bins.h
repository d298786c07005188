/* What each path cost in each short stretch of time, so that any range can be added up later. */
#ifndef PMCB_ANALYSIS_TIME_BINS_H
#define PMCB_ANALYSIS_TIME_BINS_H

#include "analysis/profile/profile.h"

/* In place of a path: all that the threads spent, and the shim's part of that. */
#define BIN_MEASURED (NO_INDEX - 1)
#define BIN_SHIM NO_INDEX

enum bin_column { BIN_BLOCKED, BIN_PREEMPTED, BIN_EVENTS }; /* then the self cost of each event */

struct bin_entry {
    uint32_t bin, path;
    const double *values; /* by enum bin_column */
};

struct time_bins {
    uint64_t *edges; /* bin b runs from edges[b] to edges[b + 1], as profile_time() gives them */
    size_t edge_count;
    uint64_t step;             /* the longest bin; the edges of windows split some */
    struct bin_entry *entries; /* by path, then by bin */
    size_t entry_count;
    struct bin_sum *sums;
};

/* Bins last at most 100 ms, unless they must grow for the entries to stay within `most_entries`. */
struct time_bins *time_bins_compute(const struct profile *profile, size_t most_entries);
void time_bins_free(struct time_bins *bins);

#endif
