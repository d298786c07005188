/* The ratios that a profile's events allow: IPC, miss rates, misses per thousand instructions, and top-down.
 */
#ifndef PMCB_RATIOS_H
#define PMCB_RATIOS_H

#include "analysis/profile/profile.h"
#include "base/units.h"

enum ratio_kind { RATIO_PLAIN, RATIO_SHARE, RATIO_PER_THOUSAND };

struct ratio {
    char name[64]; /* "IPC", "cache-miss-rate", "branch-MPKI", with the events' modifiers */
    event_set added, subtracted, divided_by; /* each stands for the sum of its events */
    unsigned numerator, denominator;         /* the first that is added, and the first that divides */
    enum ratio_kind kind;
};

struct ratios {
    unsigned count;
    struct ratio each[PROFILE_MAX_EVENTS];
};

void ratios_find(const struct profile *profile, struct ratios *ratios);

/* NAN if any of its events is absent, or if the denominator is lost in its `errors`, which may be NULL. */
double ratio_value(const struct ratio *ratio, event_set counted, const uint64_t *costs,
                   const uint64_t *errors);

struct figure ratio_format(const struct ratio *ratio, double value);

#endif
