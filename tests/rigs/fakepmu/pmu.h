/* A model of a PMU and of the kernel's handling of it. It knows nothing of ptrace. */
#ifndef FAKEPMU_PMU_H
#define FAKEPMU_PMU_H

#include "script.h"
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The types of cpu_core and cpu_atom, which a test of hybrid cores puts in sysfs. */
enum { CORE_PMU_TYPE = PERF_TYPE_RAW, ATOM_PMU_TYPE = 200 };

enum { PMU_READ_WORDS = 4 };

struct pmu_options {
    bool hybrid;
    bool forbid_rdpmc;
    unsigned width;     /* of a counter, in bits */
    uint64_t read_cost; /* instructions that each read retires */
};
extern struct pmu_options pmu_options;

struct pmu_event;

/* False for software events and tracepoints, which the real kernel serves. */
bool pmu_owns(const struct perf_event_attr *attr);

/* `fd` is an empty file that becomes the event's page, and that identifies it by its inode. */
void pmu_open(pid_t tid, const struct perf_event_attr *attr, int fd);
struct pmu_event *pmu_find(dev_t device, ino_t inode);

uint64_t pmu_id(const struct pmu_event *event);
void pmu_enable(struct pmu_event *event, bool enabled);

/* Returns the number of bytes that read() gives. */
size_t pmu_read(struct pmu_event *event, uint64_t words[PMU_READ_WORDS]);

/* False if the thread has no event on that counter. */
bool pmu_rdpmc(pid_t tid, uint32_t counter, uint64_t *value);

void pmu_step(pid_t tid, enum fakepmu_step step, int64_t n);

#endif
