/* Opening an event, and saying why that failed. */
#include "common/events.h"
#include "common/event_sysfs.h"
#include "common/system.h"
#include <errno.h>
#include <stdio.h>

bool event_is_hardware(uint32_t type)
{
    return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT;
}

static struct perf_event_attr attr_of(const struct event *event, unsigned part)
{
    const struct event_code *code = &event->codes[part];
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = code->type,
        .config = code->config,
        .config1 = code->config1,
        .config2 = code->config2,
        .exclude_user = !event->user,
        .exclude_kernel = !event->kernel,
        .exclude_hv = 1,
        .exclude_guest = 1, /* Apple's PMU insists; elsewhere a thread would count the guest that it runs */
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
}

unsigned event_attrs(const struct event *event, struct perf_event_attr attrs[MAX_CORE_KINDS])
{
    for (unsigned part = 0; part < event->parts; part++)
        attrs[part] = attr_of(event, part);
    return event->parts;
}

int event_open_on(struct perf_event_attr *attr, int pid, int cpu, int group)
{
    int fd = (int)SYS(perf_event_open, attr, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
    if (fd != -EINVAL || !attr->exclude_guest)
        return fd;
    struct perf_event_attr unfiltered = *attr;
    unfiltered.exclude_guest = unfiltered.exclude_hv = 0;
    int second = (int)SYS(perf_event_open, &unfiltered, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
    if (second < 0)
        return fd;
    *attr = unfiltered;
    return second;
}

int event_open(struct perf_event_attr *attr, int group)
{
#ifdef __aarch64__
    enum { USER_ACCESS = 2 };
    /* With several kinds of core, a thread could move to one that lacks the register that it is to read. */
    if (event_is_hardware(attr->type) && !attr->sample_period && core_kinds()->count <= 1) {
        struct perf_event_attr readable = *attr;
        readable.config1 |= USER_ACCESS;
        int fd = event_open_on(&readable, 0, -1, group);
        if (fd >= 0)
            return fd;
    }
#endif
    return event_open_on(attr, 0, -1, group);
}

int event_try(struct event *event)
{
    unsigned kept = 0;
    int error = ENOENT;
    for (unsigned part = 0; part < event->parts; part++) {
        struct perf_event_attr attr = attr_of(event, part);
        attr.disabled = 1;
        int fd = event_open(&attr, -1);
        if (fd < 0) {
            error = -fd;
            continue;
        }
        SYS(close, fd);
        event->codes[kept++] = event->codes[part];
    }
    if (kept)
        event->parts = kept;
    return kept || event_counts_bytes(event) ? 0 : error;
}

/*
 * The kernel accepts a group that would fit an empty PMU, though the watchdog may hold a counter for good.
 * A pinned group shows that at once: if it does not fit, it reads as nothing.
 */
static bool part_fits(const struct event_list *list, unsigned members, unsigned part)
{
    int fds[MAX_EVENTS], count = 0;
    bool fits = true;
    for (unsigned i = 0; fits && i < list->count; i++) {
        if (!(members >> i & 1))
            continue;
        struct perf_event_attr attr = attr_of(&list->events[i], part);
        attr.pinned = attr.disabled = !count;
        fds[count] = event_open(&attr, count ? fds[0] : -1);
        fits = fds[count] >= 0;
        count += fits;
    }
    uint64_t count_and_times[3];
    fits = fits && count && SYS(ioctl, fds[0], PERF_EVENT_IOC_ENABLE, 0) == 0 &&
           SYS(read, fds[0], count_and_times, sizeof count_and_times) > 0;
    while (count)
        SYS(close, fds[--count]);
    return fits;
}

static bool group_fits(const struct event_list *list, unsigned members)
{
    unsigned parts = list->events[__builtin_ctz(members)].parts;
    for (unsigned i = 0; i < list->count; i++)
        if (members >> i & 1 && list->events[i].parts != parts)
            return false;
    for (unsigned part = 0; part < parts; part++)
        if (!part_fits(list, members, part))
            return false;
    return true;
}

bool events_fit_together(const struct event_list *list)
{
    return group_fits(list, (1U << list->count) - 1);
}

static unsigned members_of(const struct event_list *list, unsigned group)
{
    unsigned members = 0;
    for (unsigned i = 0; i < list->count; i++)
        members |= (unsigned)(list->events[i].group == group) << i;
    return members;
}

static void make_group(struct event_list *list, unsigned members)
{
    for (unsigned i = 0; i < list->count; i++)
        if (members >> i & 1)
            list->events[i].group = (unsigned)__builtin_ctz(members);
}

void events_fit_groups(struct event_list *list)
{
    for (unsigned group = 0; group < list->count; group++) {
        unsigned members = members_of(list, group), kept = members;
        while (__builtin_popcount(kept) > 1 && !group_fits(list, kept))
            kept &= ~(1U << (31 - __builtin_clz(kept)));
        make_group(list, members & ~kept);
    }
}

void events_remove(struct event_list *list, unsigned index)
{
    make_group(list, members_of(list, index) & ~(1U << index));
    list->count--;
    for (unsigned i = index; i < list->count; i++) {
        list->events[i] = list->events[i + 1];
        list->events[i].group -= list->events[i].group > index;
    }
}

/* The kernel allows rate / HZ samples in each of its own ticks, and they do not fall evenly. */
uint64_t event_shortest_period(void)
{
    long rate = read_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000);
    return 2 * SECOND / (uint64_t)(rate > 0 ? rate : 1);
}

static void explain_refusal(int error, bool kernel_mode, char *reason)
{
    long level = read_number("/proc/sys/kernel/perf_event_paranoid", 2), needed = kernel_mode ? 1 : 2;
    if (error == EACCES && level > needed)
        snprintf(reason, MESSAGE_BYTES,
                 "perf_event_paranoid is %ld; allow it with 'sudo sysctl kernel.perf_event_paranoid=%ld'",
                 level, needed);
    else
        snprintf(
            reason, MESSAGE_BYTES,
            "perf_event_open is forbidden by a seccomp filter or security policy; in Docker, allow it with "
            "'docker run --cap-add PERFMON'");
}

void event_explain_failure(int error, bool kernel_mode, char reason[MESSAGE_BYTES])
{
    switch (error) {
    case EACCES:
    case EPERM:
    case ENOSYS:
        explain_refusal(error, kernel_mode, reason);
        break;
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
    case EINVAL:
        snprintf(reason, MESSAGE_BYTES,
                 "this machine has no such counter (a virtual machine needs a virtual PMU); 'pmcb list' "
                 "shows what it has");
        break;
    case EMFILE:
    case ENFILE:
        snprintf(reason, MESSAGE_BYTES, "no descriptor was free; raise the limit with 'ulimit -n'");
        break;
    case ENOMEM:
        snprintf(
            reason, MESSAGE_BYTES,
            "perf's locked memory ran out; raise it with 'sudo sysctl kernel.perf_event_mlock_kb=65536'");
        break;
    default:
        snprintf(reason, MESSAGE_BYTES, "perf_event_open failed: %s; 'pmcb doctor' may tell why",
                 error_text(error));
    }
}
