/* Reads the forms of Android's atrace in markers. Private to analysis/. */
#ifndef PMCB_ANALYSIS_MARKERS_ATRACE_H
#define PMCB_ANALYSIS_MARKERS_ATRACE_H

#include "analysis/kernel/markers.h"

/* Sets a marker's form, name and value from its text. Returns the pid that it names, or 0. */
uint32_t atrace_parse(struct marker *marker, struct kernel_texts **texts);

/* Finds the partners of markers that are in order of time. */
void atrace_pair(struct markers *markers);

/* Sums the B/E pairs that the shim did not account for. */
void atrace_sum_regions(struct markers *markers);

#endif
