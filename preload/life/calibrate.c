/* Measures what the shim itself costs by running its real hooks around nothing. */
#include "life/life.h"
#include "measure/timeline.h"
#include "sources/hooks.h"

enum { FULL_ROUNDS = 2, BATCHES = 5, UNMEASURED_CALLS = 64, QUICK_READINGS = 24, QUICK_EVERY = 16 };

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
    for (int round = 0; round <= FULL_ROUNDS; round++) {
        uint64_t start = clock_now(&thread->clock), before = thread->meter.pace.boundaries;
        pass_all_pairs();
        overheads->full = least(overheads->full, (clock_now(&thread->clock) - start) /
                                                     most(thread->meter.pace.boundaries - before, 1));
    }
    for (int from = 0; from < BOUNDARY_KINDS; from++)
        for (int to = 0; to < BOUNDARY_KINDS; to++)
            if (!overheads->between[from][to].time)
                overheads->between[from][to] = overheads->between[ON_ENTRY][ON_EXIT];
}

static uint64_t median(uint64_t *values)
{
    for (int i = 1; i < BATCHES; i++) {
        for (int k = i; k > 0 && values[k - 1] > values[k]; k--) {
            uint64_t larger = values[k - 1];
            values[k - 1] = values[k];
            values[k] = larger;
        }
    }
    return values[BATCHES / 2];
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
        struct reading before, after;
        replan(thread);
        *(thread->watching ? &meter->segment.floor : &thread->countdown) =
            thread->watching ? -INT32_MAX : INT32_MAX;
        counters_read(thread, before.counts);
        meter->segment.last_boundary = before.time = clock_now(&thread->clock);
        many_calls();
        after.time = clock_now(&thread->clock);
        counters_read(thread, after.counts);
        samples[0][batch] = after.time - before.time;
        for (unsigned i = 0; i < process.events.count; i++)
            samples[1 + i][batch] = excess(after.counts[i] - before.counts[i],
                                           process.overheads.between[ON_ENTRY][ON_EXIT].counts[i] / 2);
    }
    for (unsigned i = 0; i <= process.events.count; i++)
        *(i ? &process.overheads.unmeasured.counts[i - 1] : &process.overheads.unmeasured.time) =
            (median(samples[i]) << UNMEASURED_SHIFT) / (2 * UNMEASURED_CALLS + 2);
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

/* Probes are timed as probes, with the branch misses that their random gaps bring. */
static void calibrate_quick(struct thread *thread, bool is_exact)
{
    struct lane *lane = thread->lane;
    uint64_t samples[BATCHES];
    set_every(is_exact ? 1 : QUICK_EVERY);
    thread->meter.calibration = CALIBRATING_QUICK;
    for (int batch = 0; batch < BATCHES; batch++) {
        replan(thread);
        if (thread->due == DUE_FULL_READING)
            return;
        uint64_t time = 0, count = 0;
        for (uint64_t start = lane->records; lane->records - start < 2 * QUICK_READINGS;)
            many_calls();
        struct wire_reader in =
            wire_reader(thread->timeline.packet->records,
                        (size_t)(thread->timeline.next - thread->timeline.packet->records));
        for (struct record record = {0}; get_record(&in, &record);) {
            if (record.shape <= RECORD_EXIT && record.elapsed < process.overheads.full) {
                time += record.elapsed;
                count++;
            }
        }
        samples[batch] = count ? (time + count / 2) / count : 0;
        timeline_break(thread);
    }
    process.overheads.quick = median(samples);
}

static uint64_t fit_every(void)
{
    uint64_t probe = 2 * (process.overheads.quick ? process.overheads.quick : process.overheads.full),
             every = AUTO_LEAST;
    while (every < AUTO_MOST && probe * 1000 > every * AUTO_PS_PER_BOUNDARY)
        every *= 2;
    return every;
}

void calibrate(struct thread *thread)
{
    library_call = calibration_stub();
    set_every(1);
    thread->meter.calibration = CALIBRATING_FULL;
    boundary_start(thread);
    calibrate_full(thread);
    thread->meter.calibration = CALIBRATING_QUICK;
    calibrate_unmeasured(thread);
    timeline_break(thread);
    calibrate_quick(thread, process.settings.every == 1);
    set_every(process.settings.every == EVERY_AUTO ? fit_every() : process.settings.every);
    thread->meter.calibration = CALIBRATED;
}
