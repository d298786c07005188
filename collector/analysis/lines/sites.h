/*
 * A profile's call paths, split further by where in each function the cost fell or the call was made.
 *
 * Only samples have addresses. A path's self cost, however it was measured, is shared among its sites in
 * proportion to them, so the sites of a path add up to the path.
 */
#ifndef PMCB_ANALYSIS_SITES_H
#define PMCB_ANALYSIS_SITES_H

#include "analysis/profile/profile.h"
#include "format/places.h"

struct code_site {
    uint32_t parent; /* a site of the path's parent; NO_INDEX for site 0, the root */
    uint32_t path;
    uint64_t address;                 /* in the function's module; 0 if unknown */
    const struct source_place *place; /* the line itself; NULL if unknown */
    unsigned inlined_depth;           /* how many of the place's inlined functions lie within this frame */
    uint64_t calls;
    uint64_t *self, *total; /* by event */
};

struct sites {
    struct code_site *each; /* a parent precedes its children */
    size_t count;
    uint64_t *values;
};

/* Reads the threads again. The result lasts no longer than the profile. */
struct sites sites_read(const struct profile *profile);
void sites_free(struct sites *sites);

static inline uint32_t site_function(const struct profile *profile, const struct code_site *site)
{
    return profile->paths[site->path].function;
}

static inline bool site_has_line(const struct code_site *site)
{
    return site->place && site->place->line;
}

static inline bool costs_are_some(const struct profile *profile, const uint64_t *costs)
{
    for (unsigned event = 0; event < profile->event_count; event++)
        if (costs[event])
            return true;
    return false;
}

#endif
