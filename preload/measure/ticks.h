/* The records of the tick ring. */
#ifndef PMCB_TICKS_H
#define PMCB_TICKS_H

#include "measure/meter.h"
#include "record.h"
#include <asm/perf_regs.h>

/* The kernel's clock and our extrapolation of it may differ by this many ns. */
enum { CLOCK_SLACK = 300 };

#ifdef __x86_64__
#define INSTRUCTION_POINTER PERF_REG_X86_IP
#else
#define INSTRUCTION_POINTER PERF_REG_ARM64_PC
#endif

struct tick_record {
    enum {
        TICK_OTHER,
        TICK_TIMER,
        TICK_SWITCH_OUT,
        TICK_SWITCH_IN,
        TICK_RECORDED,
        TICK_THROTTLE,
        TICK_UNTHROTTLE
    } kind;
    enum wait_kind wait_kind;
    uint64_t size, time, ip, id;
};

/* Takes the position of a sample's register ABI, which the instruction pointer follows. */
static inline uint64_t ring_instruction_pointer(counter_page *ring, uint64_t position)
{
    return ring_word(ring, position) == PERF_SAMPLE_REGS_ABI_64 ? ring_word(ring, position + 8) : 0;
}

/*
 * After the header come the time and then, for the timer, a register ABI and the instruction pointer,
 * or for a recorder its id, which is larger than any ABI.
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
        record.id = ring_word(ring, position + 16);
        record.kind = record.id > PERF_SAMPLE_REGS_ABI_64 ? TICK_RECORDED : TICK_TIMER;
        record.ip = ring_instruction_pointer(ring, position + 16);
    } else if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE) {
        record.kind = type == PERF_RECORD_THROTTLE ? TICK_THROTTLE : TICK_UNTHROTTLE;
        record.id = ring_word(ring, position + 16);
    } else {
        return record;
    }
    record.time = ring_word(ring, position + 8);
    return record;
}

/* Takes each record in turn. For a tick, returns its period and the time since the last in which none could
 * come. */
static inline uint64_t tick_weight(const struct tick_state *ticks, struct blind_time *blind,
                                   const struct tick_record *record)
{
    if (record->kind == TICK_THROTTLE && record->id == ticks->id) {
        blind->since = record->time;
    } else if (blind->since && (record->kind == TICK_SWITCH_OUT ||
                                (record->kind == TICK_UNTHROTTLE && record->id == ticks->id))) {
        blind->sum += excess(record->time, blind->since);
        blind->since = 0;
    }
    if (record->kind != TICK_TIMER)
        return 0;
    uint64_t weight = ticks->period + blind->sum;
    blind->sum = 0;
    return weight;
}

#endif
