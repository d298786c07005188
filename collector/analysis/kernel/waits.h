/* Where the wall time went that was not spent on a CPU. */
#ifndef PMCB_ANALYSIS_WAITS_H
#define PMCB_ANALYSIS_WAITS_H

#include "analysis/kernel/kernel.h"
#include "analysis/kernel/wait_objects.h"
#include "record.h"

/* The waits of one kind on one path that ended in the same way. */
struct wait_sum {
    uint32_t path;   /* ROOT_PATH if they could not be placed */
    uint32_t task;   /* in a profile without threads, the kernel's task that waited; else NO_INDEX */
    uint32_t thread; /* only from waits_load_by_thread(), and if the timeline holds them; else NO_INDEX */
    enum wait_kind kind;
    uint64_t time;
    uint64_t count, longest; /* both 0 if the timeline does not hold all of these waits */
    uint64_t longest_start;  /* on the clock of its thread or task */

    /* Where ftrace saw them. Otherwise STATE_UNKNOWN, and the rest is absent. */
    enum wait_state state;
    const char *by; /* the waker of a blocked thread, or who ran in place of a preempted one; or NULL */
    bool has_queued;
    uint64_t queued; /* the part of `time` spent waiting for a CPU */

    struct wait_objects objects;
};

/* Longest first. For each path and kind, the times add up to the path's `blocked` or `preempted`. */
struct waits {
    struct wait_sum *sums;
    size_t count;
};

/* Never NULL. Free it before `kernel`. */
struct waits *waits_load(const struct profile *profile, const struct kernel_trace *kernel);
struct waits *waits_load_by_thread(const struct profile *profile, const struct kernel_trace *kernel);
void waits_free(struct waits *waits);

/* The wall time of all threads, without the shim's share. */
struct wall_split {
    uint64_t running, blocked, preempted;
};
struct wall_split waits_split(const struct totals *totals);

/* "blocked" or "preempted" */
const char *wait_kind_name(enum wait_kind kind);

#endif
