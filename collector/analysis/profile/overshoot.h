/*
 * A thread's CPU time is measured exactly, but the shim's share of a segment is calibrated only to a
 * few ns. If its estimates add up to more than sampling explains, the excess comes off the shim's
 * share and off the part of each function that calibration leaves in doubt. Private to analysis/.
 */
#ifndef PMCB_ANALYSIS_OVERSHOOT_H
#define PMCB_ANALYSIS_OVERSHOOT_H

#include "format/contents.h"

/* What to take off, in ns of cpu time. */
struct overshoot {
    uint64_t shim;
    double fraction;
    double *doubts; /* by node; the caller frees it */
};

struct overshoot overshoot_find(const struct stored_thread *thread);

static inline int64_t overshoot_of_node(const struct overshoot *overshoot, size_t node)
{
    return (int64_t)(overshoot->fraction * overshoot->doubts[node]);
}

#endif
