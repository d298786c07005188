#include "base/aside.h"
#include "measure/meter.h"
#include <sys/ioctl.h>
#include <sys/resource.h>

bool event_file_is_ours(const struct event_file *file)
{
    uint64_t id = 0;
    return SYS(ioctl, file->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == file->id;
}

static OUT_OF_LINE uint64_t read_by_system_call(struct thread *thread, unsigned index)
{
    struct counter *counter = &thread->counters.each[index];
    uint64_t count = counter->base;
    for (unsigned part = 0; part < counter->parts; part++) {
        uint64_t values[3] = {0};
        if (!event_file_is_ours(&counter->files[part])) {
            run_aside(thread, counter_reopen, (void *)(uintptr_t)index);
            return counter->last;
        }
        if (SYS(read, counter->files[part].fd, values, sizeof values) <= 0)
            return counter->last;
        count += values[0];
        counter->times[part] = (struct counter_times){values[1], values[2]};
    }
    return counter->last = count;
}

void counters_read_usage(struct thread *thread, uint64_t counts[MAX_EVENTS])
{
    struct counters *counters = &thread->counters;
    struct rusage usage = {0};
    SYS(getrusage, RUSAGE_THREAD, &usage);
    counters->voluntary_switches = (uint64_t)usage.ru_nvcsw;
    counters->forced_switches = (uint64_t)usage.ru_nivcsw;
    for (unsigned i = 0; counts && i < process.events.count; i++) {
        uint64_t config = process.events.events[i].config;
        if (counters->each[i].method == READ_RUSAGE)
            counts[i] = (uint64_t)((config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ? 0 : usage.ru_minflt) +
                                   (config == PERF_COUNT_SW_PAGE_FAULTS_MIN ? 0 : usage.ru_majflt));
    }
}

void counters_read(struct thread *thread, uint64_t counts[MAX_EVENTS])
{
    struct counters *counters = &thread->counters;
    for (unsigned i = 0; i < process.events.count; i++) {
        const struct counter *counter = &counters->each[i];
        if (counter->method == READ_IN_USER_SPACE)
            counts[i] = counter_page_count(counter->pages[0]) +
                        (counter->parts > 1 ? counter_page_count(counter->pages[1]) : 0);
        else if (counter->method == READ_RING)
            counts[i] = ring_head(counter->pages[0]) / sizeof(struct occurrence);
        else
            counts[i] = counter->method == READ_SYSCALL ? read_by_system_call(thread, i) : counter->last;
    }
    if (counters->needs_usage)
        counters_read_usage(thread, counts);
}

void counters_note_times(struct thread *thread)
{
    for (unsigned i = 0; i < process.events.count; i++) {
        const struct counter *counter = &thread->counters.each[i];
        struct counter_times sum = {0};
        for (unsigned part = 0; part < counter->parts && counter->method != READ_RING; part++) {
            struct counter_times times =
                counter->pages[part] ? counter_page_times(counter->pages[part]) : counter->times[part];
            sum.enabled = most(sum.enabled, times.enabled);
            sum.running += times.running;
        }
        /* The halves of a hybrid event take turns, and their times are not noted at the same moment. */
        if (counter->parts > 1 && sum.running > sum.enabled - sum.enabled / 100)
            sum.running = sum.enabled;
        thread->lane->event[i].enabled = sum.enabled;
        thread->lane->event[i].running = sum.running;
    }
}
