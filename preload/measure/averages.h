/* Averages of a few timings, some of which an interrupt may have spoilt. Both reorder the values. */
#ifndef PMCB_AVERAGES_H
#define PMCB_AVERAGES_H

#include <stdint.h>

static inline uint64_t median(uint64_t *values, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        for (unsigned k = i; k > 0 && values[k - 1] > values[k]; k--) {
            uint64_t larger = values[k - 1];
            values[k - 1] = values[k];
            values[k] = larger;
        }
    }
    return count ? values[count / 2] : 0;
}

/* A median alone would not do: some clocks advance in steps that are as long as what is timed. */
static inline uint64_t mean_without_outliers(uint64_t *values, unsigned count)
{
    enum { TIMES_THE_MEDIAN = 2, LONGEST_CLOCK_STEP = 42 };
    uint64_t limit = TIMES_THE_MEDIAN * median(values, count) + LONGEST_CLOCK_STEP, sum = 0, kept = 0;
    for (; kept < count && values[kept] <= limit; kept++)
        sum += values[kept];
    return kept ? (sum + kept / 2) / kept : 0;
}

#endif
