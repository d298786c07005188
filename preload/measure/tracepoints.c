/*
 * Tracepoints as triggers. They join the thread's counters in one group, so the kernel reads every
 * counter at the tracepoint and leaves the values in the tick ring for the next boundary.
 */
#include "measure/meter.h"
#include <sys/ioctl.h>

void tracepoints_open_leader(struct thread *thread)
{
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    attr_use_monotonic(&attr);
    if (rules.tracepoint_count)
        event_file_keep(&thread->counters.group[0], event_open(&attr, -1));
}

static void open_tracepoint(struct thread *thread, unsigned number, int tick_fd)
{
    struct event_file *group = thread->counters.group;
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_TRACEPOINT,
        .config = rules.triggers[number].tracepoint,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_READ,
        .read_format = PERF_FORMAT_GROUP,
    };
    attr_use_monotonic(&attr);
    int fd = group[0].fd < 0 ? group[0].fd : event_open(&attr, group[0].fd);
    if (fd >= 0)
        SYS(ioctl, fd, PERF_EVENT_IOC_SET_OUTPUT, tick_fd);
    if (!event_file_keep(&group[1 + number], fd)) {
        char reason[MESSAGE_BYTES];
        event_explain_failure(-group[1 + number].fd, true, reason);
        notice("cannot use %.100s: %s", rules.triggers[number].text, reason);
    }
}

void tracepoints_open(struct thread *thread, int tick_fd)
{
    if (!rules.tracepoint_count)
        return;
    for (unsigned i = 0; i < COUNT_OF(rules.triggers); i++)
        if (rules.triggers[i].tracepoint)
            open_tracepoint(thread, i, tick_fd);
    SYS(ioctl, thread->counters.group[0].fd, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
}

uint32_t tracepoint_decode(struct thread *thread, uint64_t position, struct reading *reading)
{
    enum { ID = 16, FIRST_MEMBER = 40 }; /* after the header, time, id, number of values and the leader's */
    const struct counters *counters = &thread->counters;
    uint64_t id = ring_word(tick_ring(thread), position + ID), next = position + FIRST_MEMBER;
    for (unsigned i = 0; i < process.events.count; i++) {
        if (counters->each[i].parts)
            reading->counts[i] = 0;
        for (unsigned part = 0; part < counters->each[i].parts; part++, next += sizeof id)
            reading->counts[i] += ring_word(tick_ring(thread), next);
    }
    for (unsigned i = 0; i < COUNT_OF(rules.triggers); i++)
        if (counters->group[1 + i].id == id)
            return UINT32_C(1) << i;
    return 0;
}
