/* Everything that the page's timeline shows, gathered into tracks. */
#ifndef PMCB_HTML_TIMELINE_ROWS_H
#define PMCB_HTML_TIMELINE_ROWS_H

#include "views/html/sources.h"
#include "views/html/tracks.h"

/* Each kind has its own budget, so that a flood of calls does not blur the few markers. */
enum page_track_kind {
    TRACK_GAPS, /* flags: enum gap_kind */
    TRACK_BLOCKED,
    TRACK_PREEMPTED, /* of both, text: by whom; flags: enum wait_state; value: ns in the run queue */
    TRACK_MARKERS,
    TRACK_KERNEL,
    TRACK_REGIONS,
    TRACK_SPANS, /* of markers that the shim did not measure */
    TRACK_CALLS, /* flags: enum span_flag */
    TRACK_READINGS,
    TRACK_VALUES, /* of a counter that markers set */
    TRACK_KINDS
};

/* A thread, a task that only the kernel saw, a counter or track that markers name, or the markers of other
 * processes. */
struct row_group {
    const char *name;
    uint32_t thread; /* or NO_INDEX */
    uint32_t pid, tid;
    uint64_t start, end;                    /* of its life, if it is a thread or a task */
    struct page_track *tracks[TRACK_KINDS]; /* NULL where it has nothing */
};

struct timeline_rows {
    struct pool pools[TRACK_KINDS];
    struct row_group **groups;
    size_t group_count;
    size_t threads_left_out, markers_left_out;
};

struct timeline_rows *timeline_rows_gather(const struct sources *sources, uint64_t min_duration);
void timeline_rows_free(struct timeline_rows *rows);

#endif
