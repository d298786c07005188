/*
 * What single calls cost, from the timeline: for regions, for functions in PMCB_EXACT, and for all
 * functions at N = 1. Memory depends on the number of functions, not on the number of calls.
 */
#ifndef PMCB_DISTRIBUTION_H
#define PMCB_DISTRIBUTION_H

#include "analysis/timeline/timeline.h"

enum { HISTOGRAM_BINS = 65, WORST_CALLS = 5 };

struct worst_call {
    uint64_t cost;
    uint64_t start, end; /* CLOCK_MONOTONIC of the thread's run */
    uint32_t thread, path;
    uint64_t costs[PROFILE_MAX_EVENTS]; /* of every event */
};

/* Of one event, callees included. The median, p99 and p99.9 are within about 3%; the rest is exact. */
struct distribution {
    uint64_t count; /* 0 if the event was not counted */
    uint64_t sum, min, median, p99, p999, max;
    uint64_t histogram[HISTOGRAM_BINS];   /* bin 0 counts zeros, and bin b from 2^(b-1) to 2^b - 1 */
    struct worst_call worst[WORST_CALLS]; /* the costliest first */
    unsigned worst_count;
};

struct distributions;

/* Walks the timeline. `progress` is as in timeline.h, or NULL. */
struct distributions *distributions_compute(const struct profile *profile,
                                            bool (*progress)(void *, uint64_t, uint64_t), void *context);

/* The same for the calls on one path only, to be read as those of its function. */
struct distributions *distributions_compute_path(const struct profile *profile, uint32_t path);

/*
 * These return false if there is none. `count` is below the profile's number of calls if some never
 * returned or the timeline lost them; distributions_caveat() then has a sentence to show.
 */
bool distribution_of_function(const struct distributions *all, uint32_t function, unsigned event,
                              struct distribution *out);
bool distribution_of_region(const struct distributions *all, uint32_t region, unsigned event,
                            struct distribution *out);

/* NULL if the timeline is whole. */
const char *distributions_caveat(const struct distributions *all);

/* Call it before profile_free(). */
void distributions_free(struct distributions *all);

#endif
