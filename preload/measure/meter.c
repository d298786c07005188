/* The two halves of a full reading, and the plan for the next segment. */
#include "aside.h"
#include "measure/lean.h"
#include "measure/timeline.h"
#include "process/process.h"
#include "thread.h"
#include <string.h>
#include <sys/prctl.h>

/* A short thread would end before its first tick. */
#define WARM_UP (2 * MILLISECOND)
#define REFRESH_INTERVAL (10 * MILLISECOND)

/* Where boundaries are so far apart that reading them all costs about 3% at most, as ticks do, all are read.
 */
#define PACE_WINDOW (4 * MILLISECOND)
enum { SPARSE_FACTOR = 32 };

/* Mean times on the CPU between switches, below which the timer is stopped and above which it returns. */
#define RESTLESS_RUN (15 * MICROSECOND)
#define CALM_RUN (50 * MICROSECOND)
enum { BOUNDARIES_WORTH_A_SWITCH = 100 };

static const struct reading nothing;

static void store_notices(struct thread *thread, void *unused)
{
    (void)unused;
    rules_note_skips(thread);
    if (process.threads_left_out)
        notice("some threads were not profiled: there were too many at once, or memory ran out");
    if (process.thunks_ran_out)
        notice("PMCB_CALLS matches calls from over %d places, and the cost of some went to their callers; "
               "narrow it",
               MAX_THUNKS);
    if (process.spans_ran_out)
        notice("over %d regions or exact functions were open at once, and the totals of the innermost are "
               "too low",
               MAX_OPEN_SPANS);
    for (uint32_t next = process.notices_stored; next < process.notice_count && process.notices[next][0];)
        if (atomic_compare_exchange_strong(&process.notices_stored, &next, next + 1))
            tree_note(thread, THREAD_NOTICE, process.notices[next], strlen(process.notices[next]));
}

void meter_refresh(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    meter->refreshed = lane->time;
    SYS(prctl, PR_GET_NAME, lane->name);
    counters_note_times(thread);
    counters_read_usage(thread, NULL);
    meter->noted_switches[WAIT_BLOCKED] = meter->counters.voluntary_switches;
    meter->noted_switches[WAIT_PREEMPTED] = meter->counters.forced_switches;
    uint64_t clock = read_clock(CLOCK_THREAD_CPUTIME_ID);
    lane->cpu_origin =
        clock_now(&meter->clock) - lane->waited[WAIT_BLOCKED] - lane->waited[WAIT_PREEMPTED] - clock;
    if ((process.notices_stored < process.notice_count || process.threads_left_out ||
         process.thunks_ran_out || process.spans_ran_out || rules.skips_noted != rules.skips_matched) &&
        meter->calibration == CALIBRATED)
        run_aside(thread, store_notices, NULL);
}

/* A reading inside the segment, for which only the time is known. */
static struct reading interpolate(const struct thread *thread, const struct reading *now, uint64_t time)
{
    struct reading cut = {.time = time};
    uint64_t start = thread->lane->time;
    for (unsigned i = 0; i < process.events.count; i++) {
        uint64_t before = thread->meter.last.counts[i];
        cut.counts[i] = before + scale(now->counts[i] - before, time - start, now->time - start);
    }
    return cut;
}

/* What follows a cut lies wholly in one segment. */
static void account_until_cut(struct thread *thread, uint32_t node, const struct reading *cut)
{
    meter_account(thread, node, cut, &nothing);
    timeline_flush(thread);
    thread->meter.weight = EXACT;
}

static void account_to_time(struct thread *thread, uint32_t node, const struct reading *now, uint64_t time)
{
    if (time > thread->lane->time && time <= now->time) {
        struct reading cut = interpolate(thread, now, time);
        account_until_cut(thread, node, &cut);
    }
}

/* Recording may have been switched in the middle of the segment, from outside or by the kernel. */
static void account_cuts(struct thread *thread, const struct reading *now)
{
    struct lane *lane = thread->lane;
    uint32_t node = thread->top->node;
    if (lane->attention && atomic_exchange(&lane->attention, 0)) {
        lane->exiting = thread->use == THREAD_EXITING || thread->written_at;
        account_to_time(thread, ROOT, now, thread->meter.nested_until);
        control_follow_pause(thread);
        account_to_time(thread, node, now, lane->window.resumed);
        control_follow_pause(thread);
        account_to_time(thread, node, now, lane->window.paused);
        control_follow_pause(thread);
        if (lane->window.resumed > now->time ||
            (lane->window.paused > now->time && lane->window.paused != UINT64_MAX))
            lane->attention = 1;
    }
    for (uint64_t position = 0; rules.tracepoint_count;) {
        struct reading cut = *now;
        uint32_t trigger = ticks_find_tracepoint(thread, &cut, &position);
        if (!trigger)
            break;
        account_until_cut(thread, node, &cut);
        control_fire(thread, trigger);
    }
}

void meter_close(struct thread *thread, enum boundary_kind kind)
{
    struct meter *meter = &thread->meter;
    struct reading now;
    uint64_t cycles = clock_cycles();
    counters_read(thread, now.counts);
    if (meter->opened)
        lean_end_gap(thread, thread->top->node);
    now.time = most(clock_settle(&meter->clock, cycles), thread->lane->time);

    int64_t unobserved = meter->armed - thread->countdown - 1;
    meter->unobserved = unobserved > 0 ? (uint64_t)unobserved : 0;
    meter->boundaries += meter->unobserved + 1;
    meter->probe_is_due = meter->weight == UNREAD && thread->countdown < meter->floor;
    meter->kind = kind;
    thread->countdown = meter->floor = 0;
    if (unlikely(meter->calibration == CALIBRATING_FULL))
        calibration_note(thread, &now);

    struct reading lean = {.time = process.overheads.lean};
    account_cuts(thread, &now);
    meter_account(thread, thread->top->node, &now,
                  meter->was_lean ? &lean : &process.overheads.between[meter->last_kind][kind]);
}

/* The timer makes a context switch several times dearer, which can outweigh a look at the clock at every
 * boundary. */
static void weigh_timer(struct thread *thread, uint64_t spent)
{
    struct meter *meter = &thread->meter;
    if (!tick_ring(thread)->data_size || rules.tracepoint_count)
        return;
    bool is_restless =
        meter->switches * (meter->has_timer ? RESTLESS_RUN : CALM_RUN) > spent &&
        meter->boundaries < meter->switches * BOUNDARIES_WORTH_A_SWITCH * (meter->has_timer ? 1 : 4);
    if (is_restless == meter->has_timer)
        ticks_set_timer(thread, !is_restless);
    thread->watching = !meter->has_timer;
}

/* Reading all begins at a probe: beginning at a tick would bias the ticks of the stretch before. */
static void follow_pace(struct thread *thread, uint64_t cpu)
{
    struct meter *meter = &thread->meter;
    uint64_t affordable = meter->boundaries * SPARSE_FACTOR * process.overheads.full,
             spent = cpu - meter->pace_start;
    meter->wants_sparse &= affordable <= PACE_WINDOW;
    if (spent >= PACE_WINDOW) {
        meter->wants_sparse = affordable <= spent;
        weigh_timer(thread, spent);
        meter->boundaries = meter->switches = 0;
        meter->pace_start = cpu;
    }
    meter->is_sparse = meter->wants_sparse && (meter->is_sparse || meter->probe_is_due);
}

static void plan(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    uint64_t every = process.overheads.every, cpu = lane_cpu(lane) - lane->off_cpu, gap = 0;
    bool needs_full =
        meter->calibration == CALIBRATING_FULL || thread->use == THREAD_EXITING || thread->written_at;
    if (meter->calibration == CALIBRATED && every > 1) {
        follow_pace(thread, cpu);
        needs_full |= cpu < WARM_UP || meter->is_sparse || thread->tree.branches[thread->top->node].is_exact;
    }
    if (!lane->recording)
        gap = INT64_MAX / 2;
    else if (!needs_full && every > 1 && !meter->probe_is_due)
        gap = meter_draw_gap(meter, &process.overheads);

    meter->weight = gap ? UNREAD : needs_full ? EXACT : every;
    meter->armed = gap && !thread->watching ? (int64_t)gap - 1 : 0;
    meter->floor = gap && thread->watching ? 1 - (int64_t)gap : 0;
    bool is_lean = lane->recording && !needs_full && !meter->wants_sparse && !meter->counters.has_polled &&
                   !thread->watching;
    thread->due = !is_lean ? DUE_FULL_READING : gap ? DUE_PROBE : DUE_SEGMENT_END;
}

static void account_bracket(struct thread *thread, const struct reading *now)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    uint64_t elapsed = now->time - lane->time;
    meter->last_bracket = elapsed;
    if (!lane->recording) {
        lane->off_wall += elapsed;
        lane->off_cpu += elapsed;
    } else if (meter->nested_until <= lane->time) { /* else much of it was a signal handler's */
        lane->shim_cpu += elapsed;
        meter->bracket += elapsed;
    }
    for (unsigned i = 0; i < process.events.count; i++) {
        uint64_t count = lane->recording ? now->counts[i] - meter->last.counts[i] : 0;
        lane->event[i].total += count;
        lane->event[i].shim += count;
        meter->last.counts[i] = now->counts[i];
    }
    lane->time = now->time;
}

void meter_open(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    struct reading now;
    timeline_flush(thread);
    timeline_reserve(thread, LEAN_RECORD_BYTES);
    if (lane->time - meter->refreshed > REFRESH_INTERVAL) {
        if (meter->refreshed)
            process_check_silent_threads(thread, lane->time - REFRESH_INTERVAL);
        meter_refresh(thread);
    }
    plan(thread);
    lane->is_in_call = thread->tree.branches[thread->top->node].kind == NODE_CALL;
    meter->last_kind = meter->kind;
    meter->was_lean = false;

    /* Records that are still in the tick ring make the next boundary come back for them. */
    meter->faults_seen = ring_head(fault_ring(thread)) / sizeof(struct occurrence);
    lane->seen = meter->faults_seen * sizeof(struct occurrence) + tick_ring(thread)->data_tail;
    if (lane->attention)
        lane->seen = UINT64_MAX;

    counters_read(thread, now.counts);
    now.time = most(clock_now(&meter->clock), lane->time);
    account_bracket(thread, &now);
    thread->countdown = meter->armed;
}

void meter_start(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    const struct overheads *overheads = &process.overheads;
    const struct reading *typical = &overheads->between[ON_ENTRY][ON_EXIT];
    clock_init(&meter->clock);
    meter->has_timer = tick_ring(thread)->data_size;
    thread->watching = !meter->has_timer;
    if (meter->has_timer)
        ring_set_tail(tick_ring(thread), ring_head(tick_ring(thread)));
    counters_read(thread, meter->last.counts);

    lane->start = lane->time = meter->timeline.time = meter->timeline.packet->header.time = meter->clock.time;
    lane->shim_cpu = lane->shim_waited = lane->off_wall = lane->off_cpu = 0;
    lane->waited[WAIT_BLOCKED] = lane->waited[WAIT_PREEMPTED] = 0;
    lane->every = overheads->every;
    lane->measured_ns = overheads->lean ? overheads->lean : typical->time;
    lane->unmeasured_ps = overheads->unmeasured.time * 1000 >> UNMEASURED_SHIFT;
    for (unsigned i = 0; i < process.events.count; i++) {
        lane->event[i].total = lane->event[i].shim = 0;
        lane->event[i].measured = typical->counts[i];
    }
    meter->timeline.node = meter->timeline.packet->header.node = thread->top->node;
    meter->boundaries = meter->bracket = meter->switched_out = meter->pace_start = meter->refreshed = 0;
    meter->opened = meter->switches = 0;
    meter->last_checked = NULL;
    meter->is_sparse = meter->wants_sparse = meter->probe_is_due = false;
    meter->kind = ON_REQUEST;
    control_begin(thread);
    meter_open(thread);
}
