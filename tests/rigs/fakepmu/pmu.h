/* A model of a PMU and of the kernel's handling of it. It knows nothing of ptrace. */
#ifndef FAKEPMU_PMU_H
#define FAKEPMU_PMU_H

#include "script.h"
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The first kind of core has the type PERF_TYPE_RAW, and the others these. A test puts them in sysfs. */
enum { SECOND_PMU_TYPE = 200 };

enum { PMU_READ_WORDS = 64 };

struct pmu_options {
    unsigned kinds;        /* of core */
    unsigned forbid_rdpmc; /* a bit for each kind */
    unsigned counters;     /* on each */
    bool watchdog;         /* holds one of them */
    bool hides_time;       /* as under kvm-clock, the pages do not say how old they are */
    bool needs_host_only;  /* as Apple's PMU, it refuses events that do not exclude guests */
    bool is_verbose;       /* prints each event that is enabled */
    unsigned width;        /* of a counter, in bits */
    uint64_t read_cost;    /* instructions that each read retires */
};
extern struct pmu_options pmu_options;

struct pmu_event;

/* False for software events and tracepoints, which the real kernel serves. */
bool pmu_owns(const struct perf_event_attr *attr);

/* The errno that the kernel would give for this event in this group (or NULL), or 0. */
int pmu_refusal(const struct perf_event_attr *attr, const struct pmu_event *leader);

/* `fd` is an empty file that becomes the event's page, and that identifies it by its inode. */
void pmu_open(pid_t tid, const struct perf_event_attr *attr, struct pmu_event *leader, int fd);
struct pmu_event *pmu_find(dev_t device, ino_t inode);

/* Frees the counters of the thread's events that are neither open nor mapped any more. */
void pmu_forget_unused(pid_t tid, bool (*is_in_use)(pid_t tid, ino_t inode));

uint64_t pmu_id(const struct pmu_event *event);
void pmu_enable(struct pmu_event *leader, bool enabled);

/* Returns the number of bytes that read() gives. */
size_t pmu_read(struct pmu_event *event, uint64_t words[PMU_READ_WORDS]);

/* False if the thread has no event on that counter. */
bool pmu_rdpmc(pid_t tid, uint32_t counter, uint64_t *value);

void pmu_step(pid_t tid, enum fakepmu_step step, int64_t n);

#endif
