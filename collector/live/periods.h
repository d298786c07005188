/* Sums up each tenth of a second from a run's shared memory, for the time that its timeline will lose. */
#ifndef PMCB_LIVE_PERIODS_H
#define PMCB_LIVE_PERIODS_H

#include "common/run.h"
#include "format/periods.h"

/* Start with {0}. */
struct period_keeper {
    struct swept_thread *threads;
    struct byte_buffer chunk;
    uint64_t next_sweep, sweeps;
};

/* Call it often. Nothing is written until the timeline is about to be trimmed. */
void periods_sweep(struct period_keeper *keeper, struct run_handle *run);

void periods_free(struct period_keeper *keeper);

#endif
