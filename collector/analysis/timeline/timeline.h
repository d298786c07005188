/*
 * Streams a profile's timeline. Each thread's calls come in order of time, properly nested and all
 * closed by its end; a wait may come just ahead of its call. Threads are interleaved in no order.
 *
 * Times are CLOCK_MONOTONIC of the thread's run; add the run's clock_offset to compare hosts.
 * Costs have one value for each of the profile's events, with the shim's share taken out, so
 * costs[EVENT_WALL] is a little less than end - start. Only the thread's `totals.counted` mean
 * anything. Pointers are valid during the call.
 *
 * If the profile is a selection, all is cut to that. An edge that was cut counts as not observed.
 */
#ifndef PMCB_TIMELINE_H
#define PMCB_TIMELINE_H

#include "analysis/profile/profile.h"
#include "record.h"

/* An edge that was not observed is placed where the span was first or last seen. */
enum span_flag {
    SPAN_START_OBSERVED = 1 << 0,
    SPAN_END_OBSERVED = 1 << 1,
    /* Both, and it is known to be one call. Otherwise it may have ended and begun again unseen. */
    SPAN_EXACT = 1 << 2,
    /* It was not picked by sampling: it is a region, or its function is in PMCB_EXACT, or N is 1. */
    SPAN_UNSAMPLED = 1 << 3,
};

/* A call or a region. When it begins, `end` equals `start` and `costs` is NULL. */
struct timeline_span {
    uint32_t thread;
    uint32_t path;   /* a call's own, never the root; for a region, where it began */
    uint32_t region; /* NO_INDEX for a call */
    uint32_t depth;  /* spans of its kind that are open around it; recursive calls each count */
    unsigned flags;
    uint64_t start, end;
    const uint64_t *costs; /* with callees */
    uint32_t node;         /* in the thread's own tree, here and below */
};

/* What lies between two readings. */
struct timeline_interval {
    uint32_t thread;
    uint32_t path;       /* where it began */
    uint64_t unobserved; /* boundaries within it; if 0, all of it belongs to `path` */
    uint64_t start, end;
    const uint64_t *costs;
    uint32_t node, next_node, next_path; /* where it began, and where the thread was afterwards */
};

struct timeline_wait {
    uint32_t thread, path;
    enum wait_kind kind;
    uint64_t start, end;
    uint32_t node;
    uint32_t object, holder_node; /* nodes, or 0: see analysis/kernel/wait_objects.h */
    uint64_t holder_thread;
};

struct timeline_marker {
    uint32_t thread, path;
    enum marker_source source;
    uint64_t time;
    uint64_t latest;  /* the next reading: ftrace's copy is timed between the two */
    const char *text; /* as written, final newline included; a 0 follows it */
    size_t size;
};

enum gap_kind {
    GAP_OFF,  /* recording was off */
    GAP_LOST, /* records were lost or trimmed; open spans are closed before it */
};

struct timeline_gap {
    uint32_t thread;
    enum gap_kind kind;
    uint64_t start, end;
};

/* Leave out what is not needed: without the four span callbacks the walk is much faster. */
struct timeline_visitor {
    void *context;
    bool (*thread_begin)(void *context, uint32_t thread); /* before its first item; false skips it */
    void (*thread_end)(void *context, uint32_t thread);
    void (*call_begin)(void *context, const struct timeline_span *call);
    void (*call_end)(void *context, const struct timeline_span *call);
    void (*region_begin)(void *context, const struct timeline_span *region);
    void (*region_end)(void *context, const struct timeline_span *region); /* need not nest */
    void (*interval)(void *context, const struct timeline_interval *interval);
    void (*wait)(void *context, const struct timeline_wait *wait);
    void (*marker)(void *context, const struct timeline_marker *marker);
    void (*gap)(void *context, const struct timeline_gap *gap);
    bool (*progress)(void *context, uint64_t done, uint64_t total); /* once a chunk; false stops */
};

/* Returns false if `progress` stopped it. Damage is stepped over: profile_read() has reported it. */
bool timeline_walk(const struct profile *profile, const struct timeline_visitor *visitor);

#endif
