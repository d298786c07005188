/*
 * A private ftrace instance. Its owner holds a lock on its directory, so one without a lock was
 * left by a collector that died. It is never stopped while it copies markers, which would break
 * the top-level trace_marker for everyone.
 */
#ifndef PMCB_FTRACE_INSTANCE_H
#define PMCB_FTRACE_INSTANCE_H

#include "base/error.h"
#include "common/settings.h"
#include <time.h>

#define COPY_MARKERS_OPTION "options/copy_trace_marker"

struct tracefs_instance;

struct instance {
    struct tracefs_instance *tracefs;
    int lock;
};

/* Fails if tracefs is not mounted, or we may not use it. */
bool tracefs_is_usable(void);

/* These need tracefs_find() to have succeeded. */
bool instance_create(struct instance *instance);
void instance_remove(struct instance *instance);
void instances_remove_abandoned(void);

/* Writes to a control file without truncating it. On failure errno says why. */
bool instance_write(const struct instance *instance, const char *file, const char *format, ...)
    PRINTF_LIKE(3);

/* True in the pid namespace whose ids ftrace uses. */
bool in_root_pid_namespace(void);

/* The caller's id as ftrace knows it, or 0. Consumes the instance's events. */
uint32_t instance_own_tid(const struct instance *instance);

/* A CPU's counts, from per_cpu/cpuN/stats of an instance or, with NULL, of the top level. */
struct buffer_stats {
    uint64_t written, lost;
};
struct buffer_stats buffer_stats_read(struct tracefs_instance *tracefs, unsigned cpu);

/* The CPUs that tracefs has buffers for. The caller frees the list. */
unsigned *tracefs_cpus(size_t *count);

static inline uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
