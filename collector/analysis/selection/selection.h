/* A profile of part of a recording: a range of time, some windows, or the inside of slow calls. */
#ifndef PMCB_ANALYSIS_SELECTION_H
#define PMCB_ANALYSIS_SELECTION_H

#include "analysis/profile/profile.h"

/* What is given must all hold. Start with {0}. */
struct selection {
    struct profile_scope scope;
    bool has_time;
    int64_t from, to;    /* ns since the start, as profile_time() gives them */
    const char *windows; /* globs for their numbers, counted from 1; or NULL */

    /* The inside of the exact calls and regions that match `inside`, and lasted longer than this. */
    bool has_slower_than;
    uint64_t slower_than;
    const char *inside; /* globs, or NULL for all that were asked for when recording */
};

/* As profile_read(). Also fails if the recording has no such part. */
struct profile *selection_read(const char *file, const struct selection *selection);

#endif
