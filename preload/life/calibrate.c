/* Measures what the shim itself costs by running its real hooks around nothing. */
#include "life/life.h"
#include "measure/averages.h"
#include "measure/timeline.h"
#include "sources/hooks.h"
#include <string.h>

enum { FULL_ROUNDS = 3, BATCHES = 5, UNMEASURED_CALLS = 64, QUICK_READINGS = 24, QUICK_EVERY = 16 };
enum { BOUNDARIES_IN_MANY_CALLS = 2 * UNMEASURED_CALLS + 2 };

/* Instructions repeat exactly in nearly all segments, and cycles in few. */
enum { STEADY_PERCENT = 75 };

/* With PMCB_EVERY=auto, probes add about this much to the average boundary. */
enum { AUTO_PS_PER_BOUNDARY = 1000, AUTO_LEAST = 64, AUTO_MOST = 1 << 16 };

/* Through pointers, as a program calls them through its PLT. */
static void (*volatile enter_hook)(void *, void *) = hook_enter;
static void (*volatile exit_hook)(void *, void *) = hook_exit;
static void (*volatile request)(int, const char *) = handle_request;
static void (*volatile library_call)(void (*)(void));

#define HOOKED(name, body)                                       \
    static OUT_OF_LINE void name(void)                           \
    {                                                            \
        enter_hook((void *)(name), __builtin_return_address(0)); \
        body;                                                    \
        exit_hook((void *)(name), __builtin_return_address(0));  \
        compiler_barrier();                                      \
    }

static OUT_OF_LINE void do_nothing(void)
{
    compiler_barrier();
}

static OUT_OF_LINE void do_request(void)
{
    request(0, "");
}

HOOKED(empty, (void)0)
HOOKED(hook_in_hook, empty())
HOOKED(call_in_hook, library_call(do_nothing))
HOOKED(request_in_hook, request(0, ""))
HOOKED(many_calls, for (int i = 0; i < UNMEASURED_CALLS; i++) empty())

/* Puts every kind of boundary right after every other that it can follow. */
static void pass_all_pairs(void)
{
    hook_in_hook();
    empty();
    call_in_hook();
    library_call(empty);
    library_call(do_request);
    library_call(do_nothing);
    request_in_hook();
    request(0, "");
    request(0, "");
    library_call(do_nothing);
    request(0, "");
    empty();
}

static void calibrate_full(struct thread *thread)
{
    struct overheads *overheads = &process.overheads;
    overheads->full = UINT64_MAX;
    struct calibration_round *noted = thread->meter.round;
    for (int round = 0; round <= FULL_ROUNDS; round++) {
        uint64_t start = clock_now(&thread->clock), before = thread->meter.pace.boundaries;
        pass_all_pairs();
        overheads->full = least(overheads->full, (clock_now(&thread->clock) - start) /
                                                     most(thread->meter.pace.boundaries - before, 1));
        for (unsigned i = 0; i < process.events.count; i++) {
            overheads->steady |= (unsigned)(100 * noted->repeated[i] >= STEADY_PERCENT * noted->segments)
                                 << i;
            noted->repeated[i] = 0;
        }
        noted->segments = 0;
    }
    for (int from = 0; from < BOUNDARY_KINDS; from++)
        for (int to = 0; to < BOUNDARY_KINDS; to++)
            if (!overheads->between[from][to].time)
                overheads->between[from][to] = overheads->between[ON_ENTRY][ON_EXIT];
}

static void replan(struct thread *thread)
{
    boundary_begin(ON_REQUEST, stack_pointer());
    boundary_end(thread);
}

static void calibrate_unmeasured(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    uint64_t samples[1 + MAX_EVENTS][BATCHES] = {{0}};
    many_calls();
    for (int batch = 0; batch < BATCHES; batch++) {
        struct reading before, after, again;
        replan(thread);
        *(thread->watching ? &meter->segment.floor : &thread->countdown) =
            thread->watching ? -INT32_MAX : INT32_MAX;
        counters_read(thread, before.counts);
        meter->segment.last_boundary = before.time = clock_now(&thread->clock);
        many_calls();
        after.time = clock_now(&thread->clock);
        counters_read(thread, after.counts);
        counters_read(thread, again.counts);
        samples[0][batch] = after.time - before.time;
        for (unsigned i = 0; i < process.events.count; i++)
            samples[1 + i][batch] =
                excess(after.counts[i] - before.counts[i], again.counts[i] - after.counts[i]);
    }
    for (unsigned i = 0; i <= process.events.count; i++)
        *(i ? &process.overheads.unmeasured.counts[i - 1] : &process.overheads.unmeasured.time) =
            (median(samples[i], BATCHES) << UNMEASURED_SHIFT) / BOUNDARIES_IN_MANY_CALLS;
}

/* Gaps at evenly spaced quantiles of the geometric law; the last makes up the mean of N - 1. */
static void set_every(uint64_t every)
{
    struct overheads *overheads = &process.overheads;
    uint64_t survival = UINT64_C(1) << 62, unread = 0, sum = 0, stride = most(every / 1024, 1);
    overheads->every = every;
    overheads->variance_factor = every * (every - 1);
    for (unsigned i = 0; i < UNREAD_CHOICES; i++) {
        uint64_t quantile = (2 * (UNREAD_CHOICES - i) - UINT64_C(1)) * ((UINT64_C(1) << 61) / UNREAD_CHOICES);
        for (; survival - survival / every * stride > quantile; unread += stride)
            survival -= survival / every * stride;
        overheads->unread[i] = (uint32_t)(i + 1 < UNREAD_CHOICES ? unread + i % stride
                                                                 : excess(UNREAD_CHOICES * (every - 1), sum));
        sum += overheads->unread[i];
    }
}

static uint64_t quick_reading_time(const struct timeline *timeline)
{
    uint64_t times[2 * QUICK_READINGS];
    unsigned count = 0;
    struct wire_reader in =
        wire_reader(timeline->packet->records, (size_t)(timeline->next - timeline->packet->records));
    for (struct record record = {0}; count < COUNT_OF(times) && get_record(&in, &record);)
        if (record.shape <= RECORD_EXIT)
            times[count++] = record.elapsed;
    return mean_without_outliers(times, count);
}

/* Probes are timed as probes, with the branch misses that their random gaps bring. */
static void calibrate_quick(struct thread *thread, bool is_exact)
{
    struct overheads *overheads = &process.overheads;
    struct lane *lane = thread->lane;
    uint64_t samples[1 + MAX_EVENTS][BATCHES] = {{0}};
    set_every(is_exact ? 1 : QUICK_EVERY);
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t before[MAX_EVENTS], after[MAX_EVENTS], again[MAX_EVENTS], boundaries = 0;
        replan(thread);
        if (thread->due == DUE_FULL_READING)
            return;
        counters_read(thread, before);
        for (uint64_t start = lane->records; lane->records - start < 2 * QUICK_READINGS;
             boundaries += BOUNDARIES_IN_MANY_CALLS)
            many_calls();
        counters_read(thread, after);
        counters_read(thread, again);
        samples[0][batch] = quick_reading_time(&thread->timeline);
        for (unsigned i = 0; i < process.events.count; i++)
            samples[1 + i][batch] =
                excess(after[i] - before[i],
                       (boundaries * overheads->unmeasured.counts[i] >> UNMEASURED_SHIFT) + again[i] -
                           after[i]) /
                most(thread->meter.counted.quick_probes, 1);
        timeline_break(thread);
    }
    overheads->quick = median(samples[0], BATCHES);
    for (unsigned i = 0; i < process.events.count; i++)
        overheads->probe_counts[i] = median(samples[1 + i], BATCHES);
}

static uint64_t fit_every(void)
{
    uint64_t probe = 2 * (process.overheads.quick ? process.overheads.quick : process.overheads.full),
             every = AUTO_LEAST;
    while (every < AUTO_MOST && probe * 1000 > every * AUTO_PS_PER_BOUNDARY)
        every *= 2;
    return every;
}

/* Returns the events that were not on the PMU throughout, and so have no true figures. */
static unsigned calibrate_once(struct thread *thread)
{
    memset(&process.overheads, 0, sizeof process.overheads);
    static struct calibration_round round;
    memset(&round, 0, sizeof round);
    thread->meter.round = &round;
    set_every(1);
    thread->meter.calibration = CALIBRATING_FULL;
    boundary_start(thread);
    calibrate_full(thread);
    thread->meter.calibration = CALIBRATING_QUICK;
    calibrate_unmeasured(thread);
    timeline_break(thread);
    calibrate_quick(thread, process.settings.every == 1);

    unsigned missed = 0;
    replan(thread);
    for (unsigned i = 0; i < process.events.count; i++)
        missed |= (unsigned)(thread->lane->event[i].running < thread->lane->event[i].enabled) << i;
    return missed;
}

static void copy_counts(struct overheads *to, const struct overheads *from, unsigned event)
{
    to->unmeasured.counts[event] = from->unmeasured.counts[event];
    to->steady = (to->steady & ~(1U << event)) | (from->steady & 1U << event);
    to->probe_counts[event] = from->probe_counts[event];
    for (int first = 0; first < BOUNDARY_KINDS; first++)
        for (int second = 0; second < BOUNDARY_KINDS; second++)
            to->between[first][second].counts[event] = from->between[first][second].counts[event];
}

/* The kernel's rotation would take tens of ms to come to them all, so they are pinned to the PMU in turn. */
static OUT_OF_LINE void calibrate_multiplexed(struct thread *thread, unsigned missed)
{
    static struct overheads known; /* too large for the program's stack */
    known = process.overheads;
    while (missed && missed != thread->counters.pinned) {
        thread->counters.pinned = missed;
        meter_reopen(thread);
        missed &= calibrate_once(thread);
        for (unsigned i = 0; i < process.events.count; i++)
            if ((thread->counters.pinned & ~missed) >> i & 1)
                copy_counts(&known, &process.overheads, i);
    }
    thread->counters.pinned = 0;
    meter_reopen(thread);
    process.overheads = known;
}

void calibrate(struct thread *thread)
{
    library_call = calibration_stub();
    unsigned missed = calibrate_once(thread);
    if (missed)
        calibrate_multiplexed(thread, missed);
    set_every(process.settings.every == EVERY_AUTO ? fit_every() : process.settings.every);
    thread->meter.calibration = CALIBRATED;
}
