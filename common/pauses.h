/* When a thread was paused. Others decide that, and it learns of it at its next boundary. */
#ifndef PMCB_COMMON_PAUSES_H
#define PMCB_COMMON_PAUSES_H

#include "common/pages.h"

void lane_set_paused(struct arena *arena, struct lane *lane, bool paused, uint64_t now);

static inline bool lane_is_paused(const struct lane *lane)
{
    return lane->window.paused != UINT64_MAX;
}

/* How much of this time was not paused. */
uint64_t lane_unpaused_time(const struct lane *lane, uint64_t from, uint64_t to);

/* The first pause or resume after `time`, or UINT64_MAX. */
uint64_t lane_next_switch(const struct lane *lane, uint64_t time);

#endif
