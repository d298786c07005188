/* Readings that need only the clock: nothing else has changed, or a ring would have moved. */
#ifndef PMCB_LEAN_H
#define PMCB_LEAN_H

#include "measure/timeline.h"
#include "process/process.h"

static ALWAYS_INLINE void lean_follow_full(struct thread *thread, uint64_t shim)
{
    struct meter *meter = &thread->meter;
    if (unlikely(!meter->was_lean)) {
        timeline_put_shim_time(thread, meter->bracket + shim);
        meter->bracket = 0;
        meter->was_lean = true;
    }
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
    struct timeline *timeline = &meter->timeline;
    struct lane *lane = thread->lane;
    uint64_t now = most(clock_time(&meter->clock, meter->opened), lane->time),
             unobserved = (uint64_t)meter->armed;
    uint64_t shim = least(overheads->lean + (unobserved * overheads->unmeasured.time >> UNMEASURED_SHIFT),
                          now - lane->time);
    lean_follow_full(thread, shim);
    uint8_t *out =
        put_erratic_varint(timeline->next, zigzag((int64_t)node - timeline->node) << 2 | RECORD_MOVE);
    timeline_commit(thread, put_erratic_varint(put_erratic_varint(out, now - timeline->time), unobserved));
    timeline->node = node;
    timeline->time = lane->time = now;
    lane->shim_cpu += shim;
    meter->boundaries += unobserved + 2;
    meter->weight = overheads->every;
    meter->opened = 0;
    meter->armed = 0;
}

/* The next segment is a probe too, and must not include the books of this one. */
static inline void lean_probe_again(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    meter->bracket = excess(clock_now(&meter->clock), thread->lane->time);
    thread->lane->shim_cpu += meter->bracket;
    thread->lane->time += meter->bracket;
    meter->was_lean = false;
    thread->countdown = 0;
}

/* Ends an exact segment or a probe of node `from`, and plans the next; `to` is on top now. */
static ALWAYS_INLINE void lean_end_segment(struct thread *thread, uint64_t cycles, enum record_shape shape,
                                           uint32_t from, uint32_t to)
{
    const struct overheads *overheads = &process.overheads;
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    struct estimate *cpu = thread->tree.branches[from < thread->tree.count ? from : ROOT].node->columns;
    if (meter->opened)
        lean_end_gap(thread, from);
    uint64_t now = most(clock_time(&meter->clock, cycles), lane->time), elapsed = now - lane->time;
    uint64_t shim = least(elapsed, overheads->lean), own = (elapsed - shim) * (from != ROOT);
    lean_follow_full(thread, shim);
    timeline_put_boundary(thread, shape, to, now, 0);
    lane->time = now;
    lane->shim_cpu += shim;
    if (meter->weight == EXACT) {
        cpu->sum += (int64_t)own;
        thread->countdown = 0;
        return;
    }
    uint32_t gap = meter_draw_gap(meter, overheads);
    own = least(own, PROBE_CAP);
    estimate_add(cpu, (int64_t)(own * meter->weight),
                 (unsigned __int128)(own * own) * overheads->variance_factor);
    if (unlikely(!gap)) {
        lean_probe_again(thread);
        return;
    }
    meter->weight = UNREAD;
    thread->countdown = meter->armed = gap - 1;
}

#endif
