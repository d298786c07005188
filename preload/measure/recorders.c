#include "measure/recorders.h"
#include "image/modules.h"
#include <errno.h>
#include <sys/ioctl.h>

/* Each takes a descriptor. Later threads share their counts out by time. */
enum { THREADS_WITH_RECORDERS = 256 };

/* In a second. Without hooks the ring must hold them for long, so all counters share one such rate; with
 * hooks, two. */
enum { OVERFLOWS = 1000, MOST_SHARING = 4 };

/* Returns 0 or an errno. */
static int open_recorder(struct thread *thread, struct recorder recorder, struct perf_event_attr attr,
                         int group, int tick_fd)
{
    struct counters *counters = &thread->counters;
    if (tick_fd < 0)
        return -tick_fd;
    if (counters->recorder_count == MAX_RECORDERS)
        return EMFILE;
    attr.size = sizeof attr;
    attr.sample_type |= PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
    if (group >= 0) {
        attr.sample_type |= PERF_SAMPLE_READ;
        attr.read_format = PERF_FORMAT_GROUP;
    }
    attr_use_monotonic(&attr);
    if (!event_file_keep(&recorder.file, event_open(&attr, group)))
        return -recorder.file.fd;
    long error = SYS(ioctl, recorder.file.fd, PERF_EVENT_IOC_SET_OUTPUT, tick_fd);
    if (error)
        SYS(close, recorder.file.fd);
    else
        counters->recorders[counters->recorder_count++] = recorder;
    return (int)-error;
}

static struct perf_event_attr tracepoint_attr(unsigned trigger)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_TRACEPOINT, .config = rules.triggers[trigger].tracepoint, .sample_period = 1};
}

static bool may_have_timers(const struct thread *thread)
{
    return thread->meter.ticks.has_timer && thread->serial <= THREADS_WITH_RECORDERS;
}

static bool is_disturbed_by_reading(const struct thread *thread, unsigned index)
{
    return thread->counters.is_estimating && !(process.overheads.steady >> index & 1);
}

/* A clock follows the time, and the other disturbed events are sampled. */
static bool needs_timer(const struct thread *thread, unsigned leader)
{
    FOR_EACH_MEMBER (i, leader) {
        const struct event *event = &process.events.events[i];
        if (event_is_hardware(event->type) ? !is_disturbed_by_reading(thread, i)
                                           : !is_software(event, PERF_COUNT_SW_TASK_CLOCK) &&
                                                 !is_software(event, PERF_COUNT_SW_CPU_CLOCK))
            return thread->counters.is_estimating && process.has_hooks && may_have_timers(thread);
    }
    return false;
}

/* The thread's own timer must stay outside the group, or it would stop whenever the group is off the PMU. */
static bool open_timer(struct thread *thread, unsigned leader, unsigned part, int leader_fd, int tick_fd)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_TASK_CLOCK,
                                   .sample_period = recorders_period(thread),
                                   .exclude_kernel = !ticks_see_kernel()};
    struct recorder timer = {.kind = RECORDS_AT_TIMER, .index = (uint8_t)leader, .part = (uint8_t)part};
    return needs_timer(thread, leader) && !open_recorder(thread, timer, attr, leader_fd, tick_fd);
}

unsigned recorders_join_group(struct thread *thread, unsigned leader, unsigned part, int leader_fd,
                              int tick_fd)
{
    unsigned before = thread->counters.recorder_count;
    struct recorder at_hit = {.kind = RECORDS_AT_HIT, .index = (uint8_t)leader, .part = (uint8_t)part};
    /* The triggers themselves must find room. Counts that lack a recorder are interpolated. */
    for (unsigned i = 0; i < COUNT_OF(rules.triggers); i++)
        if (rules.triggers[i].tracepoint &&
            thread->counters.recorder_count + rules.tracepoint_count + 1 < MAX_RECORDERS)
            open_recorder(thread, at_hit, tracepoint_attr(i), leader_fd, tick_fd);
    bool has_timer = thread->counters.recorder_count + rules.tracepoint_count < MAX_RECORDERS &&
                     open_timer(thread, leader, part, leader_fd, tick_fd);
    FOR_EACH_MEMBER (i, leader)
        thread->counters.each[i].has_timer &= has_timer;
    return thread->counters.recorder_count - before;
}

static void open_trigger(struct thread *thread, unsigned trigger, int tick_fd)
{
    int error = open_recorder(thread, (struct recorder){.kind = RECORDS_TRIGGER, .index = (uint8_t)trigger},
                              tracepoint_attr(trigger), -1, tick_fd);
    if (error) {
        char reason[MESSAGE_BYTES];
        event_explain_failure(error, true, reason);
        notice("cannot use %.100s: %s", rules.triggers[trigger].text, reason);
    }
}

/* A copy samples, since the kernel stops an event that it throttles, and the counter must stay exact. */
static void open_sampler(struct thread *thread, unsigned index, uint64_t frequency, int tick_fd)
{
    struct perf_event_attr attrs[MAX_CORE_KINDS];
    unsigned before = thread->counters.recorder_count;
    for (unsigned part = event_attrs(&process.events.events[index], attrs); part-- > 0;) {
        struct perf_event_attr attr = attrs[part];
        attr.freq = 1;
        attr.sample_freq = frequency;
        attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER;
        attr.sample_regs_user = UINT64_C(1) << INSTRUCTION_POINTER;

        if (open_recorder(
                thread,
                (struct recorder){.kind = RECORDS_OVERFLOW, .index = (uint8_t)index, .part = (uint8_t)part},
                attr, -1, tick_fd)) {
            recorders_close(thread, before);
            return;
        }
    }
    thread->counters.each[index].has_sampler = true;
}

/* Where there are hooks, their counts are not to be multiplexed for the sake of other people's libraries. */
static bool samples_unhooked_code(void)
{
    if (!has_dense_boundaries())
        return true;
    for (const struct module *module = all_modules; module && counter_choices.have_room_for_copies;
         module = module->next)
        if (!module->has_hooks && !module->is_runtime)
            return true;
    return false;
}

static void open_samplers(struct thread *thread, int tick_fd)
{
    unsigned wanted = 0;
    for (unsigned i = 0; i < process.events.count; i++)
        if (thread->counters.each[i].parts && event_is_hardware(process.events.events[i].type) &&
            (is_disturbed_by_reading(thread, i) || samples_unhooked_code()))
            wanted |= 1U << i;
    unsigned count = (unsigned)__builtin_popcount(wanted);
    uint64_t sharing = least(has_dense_boundaries() ? (count + 1) / 2 : count, MOST_SHARING);
    for (unsigned i = 0; i < process.events.count; i++)
        if (wanted >> i & 1)
            open_sampler(thread, i, least(OVERFLOWS / sharing, SECOND / thread->meter.ticks.period + 1),
                         tick_fd);
}

void recorders_open_others(struct thread *thread, int tick_fd)
{
    for (unsigned i = 0; i < COUNT_OF(rules.triggers); i++)
        if (rules.triggers[i].tracepoint)
            open_trigger(thread, i, tick_fd);
    if (may_have_timers(thread))
        open_samplers(thread, tick_fd);
}

void recorders_close(struct thread *thread, unsigned first)
{
    struct counters *counters = &thread->counters;
    while (counters->recorder_count > first)
        event_file_close(&counters->recorders[--counters->recorder_count].file);
}

void recorder_add_counts_since(const struct thread *thread, const struct recorder *recorder,
                               uint64_t position, uint64_t counts[MAX_EVENTS])
{
    position += offsetof(struct group_record, counts);
    FOR_EACH_MEMBER (i, recorder->index) {
        uint64_t then = ring_word(tick_ring(thread), position);
        counts[i] += excess(thread->counters.each[i].part[recorder->part].count, then) *
                     process.events.events[i].weight;
        position += sizeof then;
    }
}
