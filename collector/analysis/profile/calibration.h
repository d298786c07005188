/*
 * What the calibration leaves in doubt. The shim's time in each segment is calibrated only to a few ns,
 * and errs the same way in all. So the doubt in any cost is in proportion to the shim's time that was
 * taken out of it. That gives its error, says where an excess comes off, and when to warn.
 */
#ifndef PMCB_ANALYSIS_CALIBRATION_H
#define PMCB_ANALYSIS_CALIBRATION_H

#include "format/contents.h"

/* One standard error of a cost, in ns. */
static inline double calibration_error(double taken_out)
{
    return taken_out / 4;
}

/* True if a profile with that much CPU time is no longer the program's own. */
static inline bool calibration_distorts(double taken_out, double cpu)
{
    return calibration_error(taken_out) >= cpu / 16;
}

struct node_doubt {
    double taken_out; /* of its segments */
    double excess;    /* its part of what the thread's estimates exceed its measured CPU time by */
};

/* One for each node; the caller frees them. `*shim_excess` is the shim's own part of the excess. */
struct node_doubt *calibration_doubts(const struct stored_thread *thread, uint64_t *shim_excess);

#endif
