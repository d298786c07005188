/* The open calls and regions of one thread during a walk of the timeline. Private to analysis/. */
#ifndef PMCB_ANALYSIS_SPANS_H
#define PMCB_ANALYSIS_SPANS_H

#include "analysis/timeline/timeline.h"

struct walk_node {
    uint32_t parent, path, region;
    uint32_t open_at; /* 1 + its highest place on the stack, or 0 */
    uint16_t depth;
    bool shown : 1;   /* it is a frame of the profile */
    bool counted : 1; /* it has boundaries of its own */
    bool exact : 1;   /* all of which are read */
    bool leaf : 1;
    bool merged : 1; /* its parent need not be its caller */
};

/* Followed by the thread's running costs when it began. */
struct open_span {
    uint32_t node, path;
    uint32_t node_was_open_at;
    unsigned flags;
    uint64_t start;
    uint64_t jumps; /* the thread's, when it began */
    uint64_t costs[];
};

struct span_stack {
    uint8_t *bytes;
    uint32_t count, capacity;
};

struct spans {
    const struct timeline_visitor *visitor;
    uint32_t thread;
    unsigned event_count;
    struct walk_node *nodes;
    size_t *budget; /* how many more spans all threads together may hold */

    uint64_t time;                      /* of the last boundary record */
    uint64_t costs[PROFILE_MAX_EVENTS]; /* running totals */
    uint64_t jumps;                     /* moves across boundaries that were not observed */
    struct span_stack calls, regions;
    uint32_t shown_calls;
    uint64_t calls_over_budget;
};

/* For ENTER and EXIT records, once `time` and `costs` include the interval that they end. */
void spans_enter(struct spans *spans, uint32_t number);
void spans_exit(struct spans *spans, uint32_t node);

/* Boundaries pass unobserved on the way to a node. Call it before `time` and `costs` advance. */
void spans_depart(struct spans *spans, uint32_t number);

/* The thread is at this node, by a way that was not seen. */
void spans_arrive(struct spans *spans, uint32_t node);

void spans_begin_region(struct spans *spans, uint32_t region_node, uint32_t path);
void spans_end_region(struct spans *spans, uint32_t region_node);

/* These close what is open without having seen it end. */
void spans_close_calls(struct spans *spans);
void spans_close_all(struct spans *spans);

void spans_free(struct spans *spans);

#endif
