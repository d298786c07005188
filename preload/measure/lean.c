#include "measure/lean.h"
#include "measure/timeline.h"
#include "process/process.h"

static ALWAYS_INLINE void finish(struct thread *thread, enum due next)
{
    const struct timeline *timeline = &thread->meter.timeline;
    thread->due = timeline->next + LEAN_RECORD_BYTES <= timeline->end ? next : DUE_FULL_READING;
    compiler_barrier();
    thread->busy = 0;
}

void lean_begin_probe(struct thread *thread)
{
    thread->countdown = 0;
    thread->due = DUE_SEGMENT_END;
    thread->meter.opened = clock_cycles();
    compiler_barrier();
    thread->busy = 0;
}

/* Returns the shim's part of an interval that ends `now`, which is about `expected`. */
static ALWAYS_INLINE uint64_t advance(struct thread *thread, uint64_t now, uint64_t expected)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    uint64_t shim = least(expected, now - lane->time);
    lane->time = now;
    lane->shim_cpu += shim;
    if (unlikely(!meter->was_lean)) {
        timeline_put_shim_time(thread, meter->bracket + shim);
        meter->bracket = 0;
        meter->was_lean = true;
    }
    return shim;
}

static ALWAYS_INLINE uint64_t time_of(const struct thread *thread, uint64_t cycles)
{
    return most(clock_time(&thread->meter.clock, cycles), thread->lane->time);
}

static ALWAYS_INLINE void end_gap(struct thread *thread, uint32_t node)
{
    const struct overheads *overheads = &process.overheads;
    struct meter *meter = &thread->meter;
    uint64_t now = time_of(thread, meter->opened), unobserved = (uint64_t)meter->armed;
    advance(thread, now, overheads->lean + (unobserved * overheads->unmeasured.time >> UNMEASURED_SHIFT));
    meter->boundaries += unobserved + 2;
    meter->weight = overheads->every;
    meter->opened = 0;
    meter->armed = 0;
    timeline_put_gap(thread, node, now, unobserved);
}

void lean_end_gap(struct thread *thread, uint32_t node)
{
    end_gap(thread, node);
}

/* The program's own part of the segment of `node` that ends `now`. */
static ALWAYS_INLINE uint64_t own_time(struct thread *thread, uint64_t now, uint32_t node)
{
    uint64_t elapsed = now - thread->lane->time, own = elapsed - advance(thread, now, process.overheads.lean);
    return node == ROOT ? 0 : own;
}

static ALWAYS_INLINE struct estimate *cpu_of(const struct thread *thread, uint32_t node)
{
    return thread->tree.branches[node < thread->tree.count ? node : ROOT].node->columns;
}

/* The next segment is a probe too, and must not include the books of this one. */
static OUT_OF_LINE void probe_again(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    meter->bracket = excess(clock_now(&meter->clock), thread->lane->time);
    thread->lane->shim_cpu += meter->bracket;
    thread->lane->time += meter->bracket;
    meter->was_lean = false;
    thread->countdown = 0;
    finish(thread, DUE_SEGMENT_END);
}

static OUT_OF_LINE void end_probe(struct thread *thread, uint64_t cycles, enum record_shape shape,
                                  uint32_t from, uint32_t to)
{
    const struct overheads *overheads = &process.overheads;
    struct meter *meter = &thread->meter;
    if (likely(meter->opened))
        end_gap(thread, from);
    uint64_t now = time_of(thread, cycles), own = least(own_time(thread, now, from), PROBE_CAP);
    estimate_add(cpu_of(thread, from), (int64_t)(own * overheads->every),
                 (unsigned __int128)(own * own) * overheads->variance_factor);
    timeline_put_boundary(thread, shape, to, now, 0);
    uint32_t gap = meter_draw_gap(meter, overheads);
    if (unlikely(!gap)) {
        probe_again(thread);
        return;
    }
    meter->weight = UNREAD;
    thread->countdown = meter->armed = gap - 1;
    finish(thread, DUE_PROBE);
}

void lean_end_segment(struct thread *thread, uint64_t cycles, enum record_shape shape, uint32_t from,
                      uint32_t to)
{
    if (thread->meter.weight != EXACT) {
        end_probe(thread, cycles, shape, from, to);
        return;
    }
    uint64_t now = time_of(thread, cycles), own = own_time(thread, now, from);
    cpu_of(thread, from)->sum += (int64_t)own;
    timeline_put_boundary(thread, shape, to, now, 0);
    thread->countdown = 0;
    finish(thread, DUE_SEGMENT_END);
}
