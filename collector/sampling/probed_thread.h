/* One thread's uprobes, and the calls that their records add up to. */
#ifndef PMCB_SAMPLING_PROBED_THREAD_H
#define PMCB_SAMPLING_PROBED_THREAD_H

#include "format/logged_calls.h"
#include "sampling/probe_sites.h"
#include "sampling/state.h"

struct open_probe {
    int fd; /* or -1 */
    uint64_t id;
    uint64_t seen;                     /* of its hits */
    uint64_t hits_before, time_before; /* when its rate was last judged */
};

struct probed_call {
    struct logged_call logged;
    uint64_t stack_pointer;
    const struct probed_function *function;
};

struct probed_thread {
    pid_t tid;
    uint64_t number; /* in the journal */
    struct perf_ring ring;
    struct open_probe *probes; /* one for each site */
    uint64_t now, preempted;   /* the time of its last record, and how long it had waited for a CPU by then */
    uint64_t wait_kind;        /* since then, or 0 if it is running */
    struct probed_call calls[MAX_CALL_LEVELS];
    unsigned call_count;
    uint64_t jumped_out;
};

/* Returns 0 or an errno. Either way, close it later. */
int probed_thread_open(struct probed_thread *thread, const struct probe_sites *sites, struct sampler *sampler,
                       int pmu, size_t ring_bytes);

void probed_thread_drain(struct probed_thread *thread, const struct probe_sites *sites,
                         struct sampler *sampler);

/* How often the kernel has passed a site. */
uint64_t probe_hits(const struct open_probe *probe);

/* Stops the probes that serve only functions that were dropped, and logs what is left of their calls. */
void probed_thread_drop(struct probed_thread *thread, const struct probe_sites *sites,
                        struct sampler *sampler);
/* Takes those probes out of the program, which is slow. Do it for all of them before closing. */
void probed_thread_remove_unneeded(struct probed_thread *thread, const struct probe_sites *sites);
void probed_thread_close(struct probed_thread *thread);

#endif
