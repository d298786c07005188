#include "measure/quick.h"
#include "measure/timeline.h"

static ALWAYS_INLINE void finish(struct thread *thread, enum due next)
{
    const struct timeline *timeline = &thread->timeline;
    thread->due = timeline->next + QUICK_RECORD_BYTES <= timeline->end ? next : DUE_FULL_READING;
    compiler_barrier();
    thread->busy = 0;
}

void quick_begin_probe(struct thread *thread)
{
    thread->countdown = 0;
    thread->due = DUE_SEGMENT_END;
    thread->meter.segment.opened = clock_cycles();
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
    if (unlikely(!meter->segment.was_quick)) {
        timeline_put_shim_time(thread, meter->reading_ns + shim);
        meter->reading_ns = 0;
        meter->segment.was_quick = true;
    }
    return shim;
}

static ALWAYS_INLINE uint64_t time_of(const struct thread *thread, uint64_t cycles)
{
    return most(clock_time(&thread->clock, cycles), thread->lane->time);
}

static ALWAYS_INLINE void end_unread(struct thread *thread, uint32_t node)
{
    const struct overheads *overheads = &process.overheads;
    struct meter *meter = &thread->meter;
    uint64_t now = time_of(thread, meter->segment.opened), unobserved = (uint64_t)meter->segment.armed;
    advance(thread, now, overheads->quick + (unobserved * overheads->unmeasured.time >> UNMEASURED_SHIFT));
    meter->pace.boundaries += unobserved + 1;
    meter->segment.weight = overheads->every;
    meter->segment.opened = 0;
    meter->segment.armed = 0;
    timeline_put_unread(thread, node, now, unobserved);
}

void quick_end_unread(struct thread *thread, uint32_t node)
{
    end_unread(thread, node);
    thread->meter.counted.quick_probes++;
}

/* The program's own part of the segment of `node` that ends `now`. */
static ALWAYS_INLINE uint64_t own_time(struct thread *thread, uint64_t now, uint32_t node)
{
    uint64_t elapsed = now - thread->lane->time,
             own = elapsed - advance(thread, now, process.overheads.quick);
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
    meter->reading_ns = excess(clock_now(&thread->clock), thread->lane->time);
    thread->lane->shim_cpu += meter->reading_ns;
    thread->lane->time += meter->reading_ns;
    meter->segment.was_quick = false;
    thread->countdown = 0;
    finish(thread, DUE_SEGMENT_END);
}

static OUT_OF_LINE void end_probe(struct thread *thread, uint64_t cycles, enum record_shape shape,
                                  uint32_t from, uint32_t to)
{
    const struct overheads *overheads = &process.overheads;
    struct meter *meter = &thread->meter;
    if (likely(meter->segment.opened))
        end_unread(thread, from);
    uint64_t now = time_of(thread, cycles), own = least(own_time(thread, now, from), PROBE_CAP);
    estimate_add(cpu_of(thread, from), (int64_t)(own * overheads->every),
                 (unsigned __int128)(own * own) * overheads->variance_factor);
    if (unlikely(thread->counters.has_timed))
        meter_charge_timed_counts(thread, from, own);
    timeline_put_boundary(thread, shape, to, now, 0);
    meter->pace.boundaries++;
    meter->counted.quick_probes++;
    uint64_t unread = meter_await_probe(&meter->segment, meter_draw_unread(meter, overheads));
    if (unlikely(!unread)) {
        probe_again(thread);
        return;
    }
    meter->segment.weight = UNREAD;
    thread->countdown = meter->segment.armed = (int64_t)unread - 1;
    finish(thread, meter->segment.counts_next ? DUE_FULL_READING : DUE_PROBE);
}

void quick_end_segment(struct thread *thread, uint64_t cycles, enum record_shape shape, uint32_t from,
                       uint32_t to)
{
    if (thread->meter.segment.weight != EXACT) {
        end_probe(thread, cycles, shape, from, to);
        return;
    }
    uint64_t now = time_of(thread, cycles), own = own_time(thread, now, from);
    cpu_of(thread, from)->sum += (int64_t)own;
    timeline_put_boundary(thread, shape, to, now, 0);
    thread->countdown = 0;
    finish(thread, DUE_SEGMENT_END);
}
