/* Readings that need only the clock: nothing else has changed, or a ring would have moved. */
#ifndef PMCB_LEAN_H
#define PMCB_LEAN_H

#include "measure/timeline.h"
#include "process/process.h"

static ALWAYS_INLINE void lean_record(struct thread *thread, enum record_shape shape, uint32_t node,
                                      uint64_t now, uint64_t shim, uint64_t unobserved)
{
    struct meter *meter = &thread->meter;
    if (unlikely(!meter->was_lean)) {
        timeline_put_shim_time(thread, meter->bracket + shim);
        meter->bracket = 0;
        meter->was_lean = true;
    }
    timeline_put_boundary(thread, shape, node, now, unobserved);
    thread->lane->time = now;
    thread->lane->shim_cpu += shim;
}

/* A probe takes the time last of all, and leaves its books for the next boundary. */
static ALWAYS_INLINE void lean_begin_probe(struct thread *thread)
{
    thread->countdown = 0;
    thread->meter.opened = clock_cycles();
}

/* The books of the gap that ended when a probe of `node` began. */
static ALWAYS_INLINE void lean_end_gap(struct thread *thread, uint32_t node)
{
    const struct overheads *overheads = &process.overheads;
    struct meter *meter = &thread->meter;
    uint64_t now = most(clock_time(&meter->clock, meter->opened), thread->lane->time),
             unobserved = (uint64_t)meter->armed;
    uint64_t shim = overheads->lean + (unobserved * overheads->unmeasured.time >> UNMEASURED_SHIFT);
    lean_record(thread, RECORD_MOVE, node, now, least(shim, now - thread->lane->time), unobserved);
    meter->boundaries += unobserved + 2;
    meter->weight = overheads->every;
    meter->opened = 0;
    meter->armed = 0;
}

/* Ends an exact segment or a probe of node `from`, and plans the next; `to` is on top now. */
static ALWAYS_INLINE void lean_end_segment(struct thread *thread, uint64_t cycles, enum record_shape shape,
                                           uint32_t from, uint32_t to)
{
    const struct overheads *overheads = &process.overheads;
    struct meter *meter = &thread->meter;
    if (meter->opened)
        lean_end_gap(thread, from);
    uint64_t now = most(clock_time(&meter->clock, cycles), thread->lane->time),
             elapsed = now - thread->lane->time;
    uint64_t shim = least(elapsed, overheads->lean),
             own = from && from < thread->tree.count ? elapsed - shim : 0;
    struct estimate *cpu = thread->tree.branches[own ? from : ROOT].node->columns;
    lean_record(thread, shape, to, now, shim, 0);
    if (meter->weight == EXACT) {
        cpu->sum += (int64_t)own;
        thread->countdown = 0;
        return;
    }
    own = least(own, PROBE_CAP);
    estimate_add(cpu, (int64_t)(own * meter->weight),
                 (unsigned __int128)(own * own) * overheads->variance_factor);
    uint32_t gap = meter_draw_gap(meter, overheads);
    if (likely(gap)) {
        meter->weight = UNREAD;
        thread->countdown = meter->armed = gap - 1;
    } else { /* the next segment is a probe too, and must not include these books */
        meter->bracket += excess(clock_now(&meter->clock), now);
        thread->lane->shim_cpu += meter->bracket;
        thread->lane->time += meter->bracket;
        meter->was_lean = false;
        thread->countdown = 0;
    }
}

#endif
