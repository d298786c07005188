/* The estimator: what one full reading says about the segment that it closes (meter.h). */
#include "measure/timeline.h"

typedef unsigned __int128 wide;

/* Tick intervals that are filled in between two known points leave only the ends in doubt. */
enum { EDGE_DOUBT_PERCENT = 41 };

static uint64_t waited_in(const struct activity *activity)
{
    return activity->waited[WAIT_BLOCKED] + activity->waited[WAIT_PREEMPTED];
}

void meter_add_wait(struct thread *thread, uint32_t node, enum wait_kind kind, uint64_t start,
                    uint64_t length, struct activity *activity)
{
    activity->first_sign =
        least(activity->first_sign, excess(start - thread->lane->time, waited_in(activity)));
    activity->known_since = least(activity->known_since, start);
    activity->waited[kind] += length;
    if (thread->lane->recording) {
        thread->tree.branches[node].node->waited[kind] += length;
        thread->meter.net_waited[kind] += length;
        timeline_wait(thread, node, kind, start, length);
    }
}

/* Without switch records, time off the CPU is what the thread's CPU clock has fallen behind by. Returns the
 * part after `since`. */
static uint64_t infer_wait(struct thread *thread, uint32_t node, uint64_t since, uint64_t now,
                           struct activity *activity)
{
    struct meter *meter = &thread->meter;
    const uint64_t switches[] = {thread->counters.voluntary_switches, thread->counters.forced_switches};
    if (switches[0] == meter->ticks.noted_switches[0] && switches[1] == meter->ticks.noted_switches[1])
        return 0;
    enum wait_kind kind =
        switches[WAIT_BLOCKED] != meter->ticks.noted_switches[WAIT_BLOCKED] ? WAIT_BLOCKED : WAIT_PREEMPTED;
    uint64_t clock = read_clock(CLOCK_THREAD_CPUTIME_ID), later = most(clock_now(&thread->clock), now);
    uint64_t expected = lane_cpu_clock(thread->lane) + (later - thread->lane->time) - waited_in(activity);
    uint64_t missing = least(excess(expected, clock), excess(now - thread->lane->time, waited_in(activity)));
    uint64_t here = least(missing, excess(now - since, waited_in(activity)));
    if (missing > here) /* some short segment was switched out; there is no telling which */
        meter_add_wait(thread, ROOT, kind, thread->lane->time, missing - here, activity);
    if (here)
        meter_add_wait(thread, node, kind, now - here, here, activity);
    thread->lane->cpu_origin += expected - missing - clock;
    meter->ticks.noted_switches[0] = switches[0];
    meter->ticks.noted_switches[1] = switches[1];
    return here;
}

/* A fault shows that the segment was under way, also where ticks in the kernel are hidden from us. */
static void find_first_fault(struct thread *thread, uint64_t now, struct activity *activity)
{
    counter_page *ring = fault_ring(thread);
    uint64_t head = ring_head(ring) / sizeof(struct occurrence),
             kept = ring->data_size / sizeof(struct occurrence);
    for (uint64_t index = most(thread->meter.ticks.faults_seen, excess(head + 1, kept)); index < head;
         index++) {
        uint64_t time =
            ring_word(ring, index * sizeof(struct occurrence) + offsetof(struct occurrence, time));
        if (time <= thread->lane->time)
            continue;
        if (time <= now) {
            /* If a wait came first, that is the earlier sign and this one is not used. */
            activity->first_sign = least(activity->first_sign, time - thread->lane->time);
            activity->known_since = least(activity->known_since, time);
        }
        return;
    }
}

static struct activity observe(struct thread *thread, uint32_t node, uint64_t now)
{
    struct meter *meter = &thread->meter;
    struct activity activity = {.first_tick = UINT64_MAX, .first_sign = UINT64_MAX, .known_since = now};
    uint64_t start = least(most(meter->segment.last_boundary, thread->lane->time), now), waited_here;
    if (tick_ring(thread)->data_size) {
        ticks_drain(thread, node, now, &activity);
        if (ring_head(fault_ring(thread)) != meter->ticks.faults_seen * sizeof(struct occurrence))
            find_first_fault(thread, now, &activity);
        if (activity.overflowed) {
            counters_read_usage(thread, NULL);
            infer_wait(thread, node, activity.known_since, now, &activity);
        }
        waited_here = waited_in(&activity);
    } else {
        bool is_sure = now - start > PROBE_CAP || !meter->segment.unobserved;
        waited_here = infer_wait(thread, node, is_sure ? start : now, now, &activity);
    }
    if (thread->watching) { /* the segment's start is known */
        activity.known_since = least(activity.known_since, start);
        activity.first_sign =
            excess(now - thread->lane->time, waited_in(&activity) + excess(now - start, waited_here));
    }
    return activity;
}

/*
 * A segment is known to be long if a tick or a sign came more than PROBE_CAP before its end. From its first
 * sign on its time is known. Before, each tick stands for a period, and so does each that was due after one
 * that we saw.
 */
static void estimate_length(struct thread *thread, const struct activity *activity, uint64_t cpu,
                            struct segment_length *length)
{
    struct tick_state *ticks = &thread->meter.ticks;
    uint64_t end = excess(cpu, PROBE_CAP), unknown_until = least(end, activity->first_sign);
    length->known = excess(cpu, least(activity->first_tick, activity->first_sign));
    if (length->known <= PROBE_CAP)
        return;
    length->estimate = cpu - unknown_until;
    if (activity->first_tick >= unknown_until)
        return;
    uint64_t further = (unknown_until - activity->first_tick) / ticks->period;
    length->estimate += activity->first_tick_weight + further * ticks->period;
    length->doubt =
        further ? activity->first_tick_weight * EDGE_DOUBT_PERCENT / 100 : activity->first_tick_weight;
    /* What was filled in must not count again for the next tick. */
    ticks->blind.sum = excess(ticks->blind.sum, further * ticks->period);
    ticks->blind.since += ticks->blind.since ? further * ticks->period : 0;
}

static void charge_time(struct thread *thread, struct estimate *cpu, const struct segment_length *length)
{
    const struct overheads *overheads = &process.overheads;
    uint64_t weight = thread->meter.segment.weight, capped = least(length->since_reading, PROBE_CAP);
    if (weight == EXACT)
        cpu->sum += (int64_t)length->since_reading;
    else if (length->estimate)
        estimate_add(cpu, (int64_t)length->estimate, (wide)length->doubt * length->doubt);
    else if (weight)
        estimate_add(cpu, (int64_t)(capped * overheads->every),
                     (wide)(capped * capped) * overheads->variance_factor);
}

static uint64_t shim_counts(const struct thread *thread, unsigned index, const struct reading *overhead)
{
    const struct meter *meter = &thread->meter;
    uint64_t passed = excess(meter->pace.boundaries, meter->counted.boundaries + 1);
    uint64_t counts = overhead->counts[index] +
                      meter->counted.quick_probes * process.overheads.probe_counts[index] +
                      (passed * process.overheads.unmeasured.counts[index] >> UNMEASURED_SHIFT);
    return counts * thread->counters.each[index].share / WHOLE_SHARE;
}

/*
 * Takes the shim's share out of what was spent since the last reading, and adds both to the thread's totals.
 * Returns the program's own part, whose counts may be below zero by noise.
 */
static struct reading take_out_shim(struct thread *thread, uint32_t node, const struct reading *now,
                                    uint64_t cpu, const struct reading *overhead)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    uint64_t unmeasured = meter->segment.unobserved * process.overheads.unmeasured.time >> UNMEASURED_SHIFT;
    struct reading own = {.time = excess(cpu, overhead->time + unmeasured)};
    lane->shim_cpu += cpu - own.time;
    for (unsigned i = 0; i < process.events.count; i++) {
        uint64_t count = now->counts[i] - meter->last.counts[i], shim = 0;
        if (is_polled(thread, i))
            shim = shim_counts(thread, i, overhead);
        else if (thread->counters.each[i].method == READ_CALLS)
            thread->tree.branches[node].node->columns[1 + i].sum += (int64_t)count;
        else if (count)
            shim = samples_place_faults(thread, node, i, meter->last.counts[i], now->counts[i]);
        lane->event[i].total += count;
        lane->event[i].shim += shim;
        own.counts[i] = count - shim;
    }
    return own;
}

static void charge(struct thread *thread, uint32_t node, const struct reading *now, uint64_t cpu,
                   const struct reading *overhead, const struct activity *activity)
{
    uint64_t before_reading = excess(lane_own_cpu(thread->lane), thread->meter.counted.own_cpu);
    struct reading own = take_out_shim(thread, node, now, cpu, overhead);
    struct segment_length length = {.since_reading = own.time, .since_counted = before_reading + own.time};
    if (node != ROOT) {

        estimate_length(thread, activity, cpu, &length);
        charge_time(thread, thread->tree.branches[node].node->columns, &length);
        if (thread->counters.has_polled)
            meter_charge_counts(thread, node, now, &own, &length, activity);
    }
    for (unsigned i = 0; i < process.events.count; i++)
        own.counts[i] = (int64_t)own.counts[i] < 0 ? 0 : own.counts[i];
    timeline_interval(thread, now->time, &own, length.since_counted, activity);
    own.time = length.since_counted;
    samples_place_ticks(thread, node, activity, &own);
}

/* Counts are scaled by their share of the time that was recorded, which may be some pieces of a segment. */
static void note_counted_time(struct thread *thread, uint64_t cpu, bool is_piece)
{
    struct meter *meter = &thread->meter;
    bool in_pieces = is_piece || meter->was_cut;
    if (!is_piece)
        meter_note_times(thread, lane_cpu(thread->lane) + cpu, thread->lane->recording && !in_pieces);
    if (in_pieces && thread->lane->recording)
        counters_add_time(thread, cpu);
    meter->was_cut = is_piece;
}

void meter_account(struct thread *thread, uint32_t node, const struct reading *now,
                   const struct reading *overhead)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    struct activity activity = observe(thread, node, now->time);
    uint64_t elapsed = now->time - lane->time, cpu = excess(elapsed, waited_in(&activity));
    if (thread->counters.has_polled)
        note_counted_time(thread, cpu, is_cut(thread, now));
    if (lane->recording) {
        charge(thread, node, now, cpu, overhead, &activity);
    } else {
        lane->off_wall += elapsed;
        lane->off_cpu += cpu;
    }
    if (activity.has_recorded)
        samples_place_overflows(thread, node, &activity);
    if (activity.ring_to != activity.ring_from)
        ring_set_tail(tick_ring(thread), activity.ring_to);
    lane->waited[WAIT_BLOCKED] += activity.waited[WAIT_BLOCKED];
    lane->waited[WAIT_PREEMPTED] += activity.waited[WAIT_PREEMPTED];
    lane->time = now->time;
    meter->last = *now;
    meter->segment.unobserved = 0;
    meter->segment.count_weight = EXACT; /* if this was a cut, the rest lies wholly in one segment */
    meter_note_counted(thread);
}
