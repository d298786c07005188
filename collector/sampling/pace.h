/* How many of the samples are taken, and how many of those are unwound. */
#ifndef PMCB_SAMPLING_PACE_H
#define PMCB_SAMPLING_PACE_H

#include "sampling/feeds.h"

/* Start with {0}. */
struct pace {
    uint64_t seen, skipped, lost; /* samples */
    unsigned halvings;            /* of the rate, because we fell behind */
    unsigned age_halvings;        /* likewise, because the run is very long */
    uint64_t calm_since;

    /* Since the last review: how often threads left a CPU, and how long they had run. */
    uint64_t switches, running, reviewed;
    bool is_resting, is_restless; /* the timer is off now; it is off most of the time */
    uint64_t rest_until;
};

/* Call before each batch, with the share of the fullest ring that it takes. */
void pace_review(struct pace *pace, double fullness, uint64_t logged, uint64_t now);

/* Call after each batch. */
void pace_rest_timer(struct pace *pace, const struct feeds *feeds, uint64_t now);

/* False if the sample is to be skipped. Otherwise it stands for those too. Its thread has added `new_frames`.
 */
bool pace_admit(struct pace *pace, struct raw_sample *sample, size_t new_frames);

/* A sentence if many samples went unused, or NULL. The caller frees it. */
char *pace_explain(const struct pace *pace);

#endif
