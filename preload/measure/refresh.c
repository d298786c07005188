/* What changes slowly, and is noted only now and then. */
#include "measure/meter.h"
#include <string.h>
#include <sys/prctl.h>

enum { CHECKED_AT_ONCE = 8 };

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
    if (process.has_cut_tail_calls)
        notice(
            "some functions that end in a jump were timed only up to it, as their return address must stay; "
            "build them with -fno-optimize-sibling-calls");
    if (process.spans_ran_out)
        notice("over %d regions or exact functions were open at once, and the totals of the innermost are "
               "too low",
               MAX_OPEN_SPANS);
    for (uint32_t next = notices.stored; next < notices.count && notices.text[next][0];)
        if (atomic_compare_exchange_strong(&notices.stored, &next, next + 1))
            tree_note(thread, THREAD_NOTICE, notices.text[next], strlen(notices.text[next]));
}

static void check_sample_rate(struct thread *thread, void *unused)
{
    (void)unused;
    thread->meter.ticks.was_throttled = false;
    thread->counters.must_reopen |= thread->meter.ticks.period < event_shortest_period();
}

void meter_refresh(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    meter->refreshed = lane->time;
    SYS(prctl, PR_GET_NAME, lane->name);
    counters_check_descriptors(thread);
    if (meter->ticks.was_throttled) /* the kernel lowers its limit by itself, when interrupts take long */
        run_aside(thread, check_sample_rate, NULL);
    counters_read_usage(thread, NULL);
    meter->ticks.noted_switches[WAIT_BLOCKED] = thread->counters.voluntary_switches;
    meter->ticks.noted_switches[WAIT_PREEMPTED] = thread->counters.forced_switches;
    uint64_t clock = read_clock(CLOCK_THREAD_CPUTIME_ID);
    lane->cpu_origin =
        clock_now(&thread->clock) - lane->waited[WAIT_BLOCKED] - lane->waited[WAIT_PREEMPTED] - clock;
    if ((notices.stored < notices.count || process.threads_left_out || process.thunks_ran_out ||
         process.spans_ran_out || process.has_cut_tail_calls || rules.skips_noted != rules.skips_matched) &&
        meter->calibration == CALIBRATED)
        run_aside(thread, store_notices, NULL);
}

/* The number by which the kernel knows the CPU clock of a thread of this process. */
static clockid_t cpu_clock_of(uint32_t tid)
{
    return (clockid_t)(~tid << 3 | 6);
}

void meter_check_silent_threads(struct thread *self, uint64_t silent_since)
{
    for (int i = 0; i < CHECKED_AT_ONCE && (self->meter.last_checked = thread_next(self->meter.last_checked));
         i++) {
        const struct thread *thread = self->meter.last_checked;
        struct lane *lane = thread->lane;
        uint32_t tid = thread->tid;
        if (thread == self || !lane || most(lane->time, lane->seen_alive) > silent_since)
            continue;
        if (collector_is_draining())
            return;
        uint64_t cpu = read_clock(cpu_clock_of(tid));
        if (cpu && lane->tid == tid) {
            lane->seen_alive_cpu = cpu;
            lane->seen_alive = self->lane->time;
        }
    }
}
