/* Text written to trace_marker or by pmcb_mark(), each once, whether the shim, ftrace or both saw it. */
#ifndef PMCB_ANALYSIS_MARKERS_H
#define PMCB_ANALYSIS_MARKERS_H

#include "analysis/kernel/kernel.h"

/* The forms of Android's atrace. */
enum marker_form {
    MARKER_PLAIN,
    MARKER_BEGIN,       /* B|pid|name */
    MARKER_END,         /* E, or E|pid */
    MARKER_COUNTER,     /* C|pid|name|value */
    MARKER_ASYNC_BEGIN, /* S|pid|name|cookie, or G|pid|track|name|cookie */
    MARKER_ASYNC_END,   /* F|pid|name|cookie, or H|pid|track|cookie */
    MARKER_INSTANT,     /* I|pid|name, or N|pid|track|name */
};

struct marker {
    uint64_t time; /* see `base`; add its run's clock_offset to compare hosts */
    enum time_base base;
    const char *host;     /* "" if unknown */
    uint32_t pid, tid;    /* pid is 0 if unknown */
    uint32_t run, thread; /* or NO_INDEX, as for another process's marker */
    uint32_t task;        /* in the kernel trace, or NO_INDEX */
    uint32_t path;        /* that wrote it, or NO_INDEX if that is not known for sure */
    const char *text;     /* without a final newline */
    bool seen_by_shim;    /* if so, a region that it begins is the shim's to count, or to leave out */

    enum marker_form form;
    const char *name;  /* "" for MARKER_PLAIN; a MARKER_END has the name of what it ends */
    const char *track; /* "" unless it names one */
    int64_t value;     /* a cookie, or the whole part of a counter's value */
    double level;      /* a counter's value */
    uint32_t partner;  /* the other end of a region or an asynchronous span, or NO_INDEX */
};

struct markers {
    struct marker *markers; /* in order of time */
    size_t count;
    /* B/E pairs that only ftrace saw, which have wall time only. Show them after the profile's regions. */
    struct region *regions;
    size_t region_count;
    struct kernel_texts *texts;
};

/* Never NULL. May add a notice to the profile. Free it before `kernel`. */
struct markers *markers_load(struct profile *profile, struct kernel_trace *kernel);
void markers_free(struct markers *markers);

/* "plain", "begin", "end", "counter", "async-begin", "async-end" or "instant" */
const char *marker_form_name(enum marker_form form);

#endif
