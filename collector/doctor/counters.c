/* perf_event_open, the PMU, and the two ways of reading it. */
#include "base/units.h"
#include "common/counter_page.h"
#include "common/event_sysfs.h"
#include "doctor/catalogue.h"
#include "doctor/checks.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#define QEMU "qemu-system-x86_64"
#define USER_READ "RDPMC"
#define HAS_USER_READS_ON_HYBRIDS true
#define ALLOW_USER_READS "echo 1 | sudo tee /sys/bus/event_source/devices/cpu*/rdpmc"
#else
#define QEMU "qemu-system-aarch64"
#define USER_READ "mrs"
#define HAS_USER_READS_ON_HYBRIDS false
#define ALLOW_USER_READS "sudo sysctl kernel.perf_user_access=1"
#endif

enum { PARANOID_FOR_KERNEL_MODE = 1, PARANOID_FOR_USER_MODE = 2, BATCHES = 8, READS_IN_BATCH = 32 };

static int paranoid_level(void)
{
    return (int)strtol(first_line_of("/proc/sys/kernel/perf_event_paranoid").text, NULL, 10);
}

static int failure_to_open(const char *name)
{
    int fd = event_open_by_name(name);
    if (fd >= 0)
        close(fd);
    return fd < 0 ? -fd : 0;
}

static bool check_perf(struct findings *findings)
{
    static const char remains[] = "only wall, cpu and page-faults can be counted";
    int error = failure_to_open("task-clock"), level = paranoid_level();
    if (!error) {
        findings_add(findings, "perf events", VERDICT_OK, "allowed; perf_event_paranoid is %d", level);
    } else if (error == EACCES && level > PARANOID_FOR_USER_MODE) {
        findings_add(findings, "perf events", VERDICT_GAP, "forbidden, as perf_event_paranoid is %d: %s",
                     level, remains);
        findings_fix(findings, "sudo sysctl kernel.perf_event_paranoid=%d", PARANOID_FOR_USER_MODE);
    } else if (own_status("Seccomp", 10)) {
        findings_add(findings, "perf events", VERDICT_GAP,
                     "forbidden by a seccomp filter, as in a container: %s", remains);
        findings_fix(findings, "docker run --cap-add PERFMON ...");
    } else {
        findings_add(findings, "perf events", VERDICT_GAP,
                     "perf_event_open fails (%s), by a security policy or for want of kernel support: %s",
                     strerror(error), remains);
    }
    return !error;
}

static void check_kernel_mode(struct findings *findings)
{
    if (!failure_to_open("task-clock:k")) {
        findings_add(findings, "kernel mode", VERDICT_OK, "events marked :k or :uk are allowed");
        return;
    }
    findings_add(findings, "kernel mode", VERDICT_GAP, "events marked :k or :uk are forbidden to this user");
    findings_fix(findings, "sudo sysctl kernel.perf_event_paranoid=%d", PARANOID_FOR_KERNEL_MODE);
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Through `page` if there is one, otherwise by read(). The fastest batch was disturbed least. */
static double cost_of_a_read(int fd, counter_page *page)
{
    double least = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t count_and_times[3];
        double start = now_ns();
        for (int i = 0; i < READS_IN_BATCH; i++) {
            if (page)
                counter_page_count(page);
            else if (read(fd, count_and_times, sizeof count_and_times) < 0)
                return INFINITY;
        }
        least = fmin(least, (now_ns() - start) / READS_IN_BATCH);
    }
    return least;
}

static void check_user_reads(struct findings *findings, int fd)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    counter_page *page = mapping == MAP_FAILED ? NULL : mapping;
    double by_syscall = cost_of_a_read(fd, NULL);

    if (page && !counter_page_is_readable(page) && !HAS_USER_READS_ON_HYBRIDS && core_kinds()->count > 1) {
        findings_add(findings, "user-space reads", VERDICT_NOTE,
                     USER_READ " is not safe with several kinds of core; read() takes %s",
                     format_ns(by_syscall).text);
    } else if (!page || !counter_page_is_readable(page)) {
        findings_add(findings, "user-space reads", VERDICT_GAP, USER_READ " is not allowed; read() takes %s",
                     format_ns(by_syscall).text);
        findings_fix(findings, "%s",
                     page ? ALLOW_USER_READS : "sudo sysctl kernel.perf_event_mlock_kb=16384");
    } else if (!page->index) {
        findings_add(findings, "user-space reads", VERDICT_NOTE,
                     USER_READ " is allowed, but could not be timed: the event is not on a counter just now");
    } else {
        double in_user_space = cost_of_a_read(fd, page);
        bool traps = in_user_space > by_syscall;
        findings_add(findings, "user-space reads", traps ? VERDICT_NOTE : VERDICT_OK,
                     USER_READ " takes %s, read() %s%s", format_ns(in_user_space).text,
                     format_ns(by_syscall).text,
                     traps ? "; a hypervisor probably intercepts it, so pmcb will use read()" : "");
    }
    if (page)
        munmap(mapping, size);
}

/* On the kind of core that we are on, since only there can a read be timed. */
static int open_instructions(void)
{
    struct event event;
    struct perf_event_attr attrs[MAX_CORE_KINDS];
    char error[MESSAGE_BYTES];
    int fd = -1;
    if (!event_parse(&event, "instructions", error) || event_try(&event))
        return -1;
    for (unsigned part = 0, parts = event_attrs(&event, attrs); part < parts; part++) {
        uint64_t count_and_times[3] = {0};
        if (fd >= 0)
            close(fd);
        fd = event_open(&attrs[part], -1);
        if (read(fd, count_and_times, sizeof count_and_times) > 0 &&
            count_and_times[2] * 2 >= count_and_times[1])
            break;
    }
    return fd;
}

static void check_sample_rate(struct findings *findings)
{
    enum { LONGEST_USUAL_TICK = 375000 };
    double period = (double)event_shortest_period();
    if (period <= LONGEST_USUAL_TICK)
        return;
    findings_add(findings, "sample rate", VERDICT_NOTE,
                 "the kernel's limit is low, so ticks are at least %s apart and errors are wider",
                 format_ns(period).text);
    findings_fix(findings, "sudo sysctl kernel.perf_event_max_sample_rate=100000");
}

static void check_pmu(struct findings *findings)
{
    int fd = open_instructions();
    if (fd < 0) {
        findings_add(
            findings, "PMU", VERDICT_GAP,
            "none, so no cycles, instructions or cache misses. A virtual machine needs a virtual PMU from "
            "its host; in a cloud, choose an instance type that has one");
        findings_fix(findings, QEMU " -enable-kvm -cpu host,pmu=on ...");
        return;
    }
    char kinds[48] = "";
    if (core_kinds()->count > 1)
        snprintf(kinds, sizeof kinds, ", on %s kinds of core",
                 core_kinds()->count == 2 ? "two" : "three or more");
    findings_add(findings, "PMU", VERDICT_OK, "hardware events open%s; 'pmcb list' shows which", kinds);
    check_user_reads(findings, fd);
    close(fd);

    if (strcmp(first_line_of("/proc/sys/kernel/nmi_watchdog").text, "1") == 0) {
        findings_add(findings, "watchdog", VERDICT_NOTE,
                     "it may hold a counter, so that events are multiplexed sooner");
        findings_fix(findings, "sudo sysctl kernel.nmi_watchdog=0");
    }
}

void check_counters(struct findings *findings)
{
    if (!check_perf(findings))
        return;
    check_kernel_mode(findings);
    check_sample_rate(findings);
    check_pmu(findings);
}
