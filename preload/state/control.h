/* A thread's toggles, regions and markers. */
#ifndef PMCB_STATE_CONTROL_H
#define PMCB_STATE_CONTROL_H

#include "format.h"
#include <stdbool.h>

enum { MAX_OPEN_SPANS = 64, MAX_REGION_DEPTH = 64 };

/* What the program itself has spent so far, while recording. */
struct totals {
    uint64_t cpu, waited[2], counts[MAX_EVENTS];
};

/* A region, or an exact function, that is open once or more. Only the outermost adds to its costs. */
struct span {
    uint32_t node, nesting;
};

enum region_source { REGION_BY_MARKER, REGION_BY_REQUEST };

struct control {
    bool is_toggled_on, is_paused;
    uint32_t open_toggles; /* calls that turned recording on and will turn it off */
    uint32_t fired;        /* triggers */
    uint32_t toggle_node;

    unsigned span_count, region_depth[2];
    struct totals settled;
    struct span spans[MAX_OPEN_SPANS];
    uint32_t regions[2][MAX_REGION_DEPTH]; /* by enum region_source */

    uint64_t marker_device, marker_inode; /* the last file that looked like trace_marker */
    bool is_marker;
};

#endif
