/*
 * Counts and times named functions in a running process, by uprobes. They belong to our descriptors,
 * so the kernel takes them out however we end.
 */
#ifndef PMCB_SAMPLING_PROBES_H
#define PMCB_SAMPLING_PROBES_H

#include "sampling/sampler.h"

struct probes;

/* For the sampler's threads. NULL if nothing is named or can be probed; the report then says why. */
struct probes *probes_start(struct sampler *sampler, const struct settings *settings);

/* These accept NULL. Call the first before the sampler takes its own records, and the second after. */
void probes_drain(struct probes *probes);
void probes_follow_threads(struct probes *probes);

/* A sample that finds the kernel at work on a probe has registers that would unwind wrongly. */
bool probes_are_at(const struct probes *probes, uint64_t address);

/* Ends all calls; removing the probes, which is slow, waits until sampling has ended too. */
void probes_stop(struct probes *probes);
void probes_free(struct probes *probes);

#endif
