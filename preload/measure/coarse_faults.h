/*
 * A record makes a page fault a third dearer, and of a long run of faults hooks need only the first. So
 * where the collector finds their paths, the fault ring stops itself after a while. A second event, which
 * writes one record for many faults, keeps the count until the next boundary opens both anew.
 */
#ifndef PMCB_MEASURE_COARSE_FAULTS_H
#define PMCB_MEASURE_COARSE_FAULTS_H

#include "measure/counters.h"

/* Takes the attributes and the descriptor of a ring that is disabled, and starts both. Runs aside. */
bool coarse_faults_open(struct coarse_faults *coarse, struct perf_event_attr attr, int ring_fd);
void coarse_faults_close(struct coarse_faults *coarse);

static inline bool fault_ring_has_stopped(const struct thread *thread)
{
    return thread->counters.coarse.ring &&
           ring_head(fault_ring(thread)) >= thread->counters.coarse.limit * sizeof(struct occurrence);
}

/* All faults since the two were started. Call it only once the ring has stopped. */
uint64_t coarse_faults_read(struct coarse_faults *coarse);

#endif
