/* The records of the tick ring. */
#ifndef PMCB_TICKS_H
#define PMCB_TICKS_H

#include "measure/meter.h"
#include "record.h"

/* The kernel's clock and our extrapolation of it may differ by this many ns. */
enum { CLOCK_SLACK = 300 };

struct tick_record {
    enum { TICK_OTHER, TICK_TIMER, TICK_SWITCH_OUT, TICK_SWITCH_IN, TICK_TRACEPOINT } kind;
    enum wait_kind wait_kind;
    uint64_t size, time, ip;
};

/*
 * After the header come the time and then, for the timer, a register ABI and the instruction pointer,
 * or for a tracepoint its event's id, which is larger than any ABI, and the counts of its group.
 */
static inline struct tick_record tick_record_at(counter_page *ring, uint64_t position)
{
    uint64_t header = ring_word(ring, position);
    uint32_t type = (uint32_t)header, misc = (uint16_t)(header >> 32);
    struct tick_record record = {.size = header >> 48 ? header >> 48 : 8};
    if (type == PERF_RECORD_SWITCH) {
        record.kind = misc & PERF_RECORD_MISC_SWITCH_OUT ? TICK_SWITCH_OUT : TICK_SWITCH_IN;
        record.wait_kind = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? WAIT_PREEMPTED : WAIT_BLOCKED;
    } else if (type == PERF_RECORD_SAMPLE) {
        uint64_t abi = ring_word(ring, position + 16);
        record.kind = abi > PERF_SAMPLE_REGS_ABI_64 ? TICK_TRACEPOINT : TICK_TIMER;
        record.ip = abi == PERF_SAMPLE_REGS_ABI_64 ? ring_word(ring, position + 24) : 0;
    } else {
        return record;
    }
    record.time = ring_word(ring, position + 8);
    return record;
}

#endif
