/*
 * Stretches of each thread's time, with what was spent in them. A profile that is read with an excerpt has
 * these costs in place of the stored ones, so every view shows that part alone. Private to analysis/.
 */
#ifndef PMCB_ANALYSIS_EXCERPT_H
#define PMCB_ANALYSIS_EXCERPT_H

#include "analysis/profile/profile.h"
#include "base/tables.h"

/* A row is these, and then a value for each of the profile's events. */
enum excerpt_column { EXCERPT_CALLS, EXCERPT_BLOCKED, EXCERPT_PREEMPTED, EXCERPT_VARIANCE, EXCERPT_EVENTS };

struct thread_excerpt {
    uint64_t id;
    struct time_range *ranges; /* in order, and apart */
    size_t range_count;
    double *rows; /* by node */
    size_t row_count;
    double measured[PROFILE_MAX_EVENTS], shim[PROFILE_MAX_EVENTS];
    UT_hash_handle hh;
};

struct excerpt {
    struct thread_excerpt *threads; /* in the order of the profile's */
    struct thread_excerpt *by_id;
    size_t thread_count;
    unsigned row_length;
    int64_t from, to; /* since the start: for what happened in none of these threads */
};

/* With no ranges yet. */
struct excerpt *excerpt_new(const struct profile *profile);
void excerpt_free(struct excerpt *excerpt);

/* Makes the row if need be. */
double *excerpt_row(const struct excerpt *excerpt, struct thread_excerpt *thread, uint32_t node);

/* The first range that ends after `time`, or `range_count`. */
size_t excerpt_range_after(const struct thread_excerpt *thread, uint64_t time);

/* The share of `time` that is in the ranges. A moment is in or out. */
double excerpt_share(const struct thread_excerpt *thread, struct time_range time);

/* Rounds, and saturates. */
static inline uint64_t whole_cost_of(double cost)
{
    return cost >= 0x1p62 ? UINT64_C(1) << 62 : cost > 0 ? (uint64_t)(cost + 0.5) : 0;
}

static inline struct time_range range_within(struct time_range a, struct time_range b)
{
    uint64_t start = a.start > b.start ? a.start : b.start, end = a.end < b.end ? a.end : b.end;
    return (struct time_range){start, end > start ? end : start};
}

static inline uint64_t range_length(struct time_range range)
{
    return range.end - range.start;
}

#endif
