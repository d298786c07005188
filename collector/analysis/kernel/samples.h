/* Costs in the kernel, by the path in the program that led there and the kernel's own. */
#ifndef PMCB_KERNEL_SAMPLES_H
#define PMCB_KERNEL_SAMPLES_H

#include "analysis/profile/profile.h"

/* It details a cost that the profile already gives to `path`. */
struct kernel_sample {
    uint32_t path;
    uint32_t depth;
    const char **functions; /* from the outermost; equal names have equal addresses */
    event_set counted;
    uint64_t self[PROFILE_MAX_EVENTS];
};

/* Sorted by path, and then by CPU time. */
struct kernel_samples {
    struct kernel_sample *all;
    size_t count;
};

struct kernel_samples kernel_samples_load(const struct profile *profile);
void kernel_samples_free(struct kernel_samples *samples);

/* True if some thread has any, which is quicker to tell than to load them. */
bool kernel_samples_exist(const struct profile *profile);

#endif
