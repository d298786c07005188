/* Opening an event, and saying why that failed. */
#include "common/events.h"
#include "common/system.h"
#include <errno.h>
#include <stdio.h>

#define PMUS "/sys/bus/event_source/devices/"

bool event_is_hardware(uint32_t type)
{
    return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT;
}

unsigned event_attrs(const struct event *event, struct perf_event_attr attrs[MAX_CORE_KINDS])
{
    attrs[0] = (struct perf_event_attr){
        .size = sizeof attrs[0],
        .type = event->type,
        .config = event->config,
        .config1 = event->config1,
        .config2 = event->config2,
        .exclude_user = !event->user,
        .exclude_kernel = !event->kernel,
        .exclude_hv = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    /* A raw code means different things on different cores, so only generic events are doubled. */
    if (event->type != PERF_TYPE_HARDWARE && event->type != PERF_TYPE_HW_CACHE)
        return 1;
    long core = read_number(PMUS "cpu_core/type", 0), atom = core ? read_number(PMUS "cpu_atom/type", 0) : 0;
    if (!atom)
        return 1;
    attrs[1] = attrs[0];
    attrs[0].config |= (uint64_t)core << 32;
    attrs[1].config |= (uint64_t)atom << 32;
    return 2;
}

static int open_attr(const struct perf_event_attr *attr, int group)
{
    return (int)SYS(perf_event_open, attr, 0, -1, group, PERF_FLAG_FD_CLOEXEC);
}

int event_open(struct perf_event_attr *attr, int group)
{
#ifdef __aarch64__
    enum { USER_ACCESS = 2 };
    if (event_is_hardware(attr->type)) {
        struct perf_event_attr readable = *attr;
        readable.config1 |= USER_ACCESS;
        int fd = open_attr(&readable, group);
        if (fd >= 0)
            return fd;
    }
#endif
    return open_attr(attr, group);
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
