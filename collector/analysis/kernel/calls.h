/* Tracepoints and kernel functions, counted under the call path that reached them. */
#ifndef PMCB_ANALYSIS_KERNEL_CALLS_H
#define PMCB_ANALYSIS_KERNEL_CALLS_H

#include "analysis/kernel/kernel.h"

enum { MAX_KERNEL_DEPTH = 64 };

struct kernel_call {
    uint32_t path; /* or NO_INDEX if it is not known for sure */
    enum point_kind kind;
    const char *name;
    const struct kernel_call *caller; /* the traced kernel function that called it, or NULL */
    unsigned depth;                   /* how many such callers it has */
    uint64_t count;
    const char *example; /* the fields of the first tracepoint, or the first caller of a function */
};

/* Those of one path are together, and callees follow their caller; otherwise the busiest is first. */
struct kernel_calls {
    struct kernel_call **calls;
    size_t count;
};

/* Never NULL. Free it before `kernel`. */
struct kernel_calls *kernel_calls_load(const struct profile *profile, struct kernel_trace *kernel);
void kernel_calls_free(struct kernel_calls *calls);

#endif
