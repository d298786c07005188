/*
 * Samples processes from outside, and logs whole call paths in a run (format/sample_log.h). The kernel
 * copies registers and the top of the stack; the program runs no code of ours and gets no signal.
 */
#ifndef PMCB_SAMPLING_SAMPLER_H
#define PMCB_SAMPLING_SAMPLER_H

#include "common/events.h"
#include "live/live.h"

struct sampler;

struct sampler_options {
    struct live_run *run;
    const struct event_list *events;
    bool starts_off;                 /* only the shim can tell when recording begins */
    const struct settings *settings; /* or NULL; in a running process, what they name is probed */
};

/* Covers the children that this thread starts, from their exec on. NULL, with errno, if perf is not allowed.
 */
struct sampler *sampler_for_children(const struct sampler_options *options);

/* Covers a running process, and the threads and children that it starts. Prints its errors. */
struct sampler *sampler_for_process(const struct sampler_options *options, pid_t pid);

/* The rest accept NULL. Call this every few ms. */
void sampler_drain(struct sampler *sampler);

/* True while any thread that it covers is alive. */
bool sampler_is_going(const struct sampler *sampler);

/* Writes what is known so far. Draining does that a few times a second. */
void sampler_write(struct sampler *sampler);

/* Stops sampling, writes the rest, and frees the sampler. */
void sampler_finish(struct sampler *sampler);

#endif
