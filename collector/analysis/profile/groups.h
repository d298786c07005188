/* A profile split by thread, process, rank or host. One group is in memory at a time. */
#ifndef PMCB_GROUPS_H
#define PMCB_GROUPS_H

#include "analysis/profile/profile.h"

enum group_kind { GROUP_THREAD, GROUP_PROCESS, GROUP_RANK, GROUP_HOST };

struct group_row {
    uint32_t function;
    struct costs costs;
};

/* Valid during the visit. Processes without a rank are in no GROUP_RANK. */
struct group {
    const struct thread *thread;   /* its first */
    const struct process *process; /* of that thread: has the host and the rank */
    size_t thread_count;
    struct totals totals;
    struct group_row *rows; /* the functions that it ran, in their order; the visitor may sort them */
    size_t row_count;
};

/* Visits groups in the order of threads, processes, ranks or host names, while `visit` returns true. */
typedef bool group_visitor(void *context, const struct group *group);
void profile_each_group(const struct profile *profile, enum group_kind kind, group_visitor *visit,
                        void *context);

/* How one cost is spread over the groups. A group that never ran the function counts as 0. */
struct spread {
    uint64_t min, max;
    double mean;
    double imbalance;                  /* max / mean - 1: 0 when all are equal */
    uint32_t min_process, max_process; /* the first process of a group with that value */
};

struct function_spread {
    struct spread calls, self, total;
};

struct balance {
    size_t group_count;                /* those that counted the event; if 0, the rest is all 0 */
    struct spread all;                 /* of the groups' totals */
    struct function_spread *functions; /* one for each of the profile's */
};

struct balance *balance_compute(const struct profile *profile, enum group_kind kind, unsigned event);
void balance_free(struct balance *balance);

#endif
