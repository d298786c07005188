/* What narrows a profile: toggles, pauses, regions and markers. All of it happens inside a boundary. */
#ifndef PMCB_CONTROL_H
#define PMCB_CONTROL_H

#include "control/rules.h"
#include "format.h"

struct reading;
struct thread;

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

/* Toggles and pauses (toggles.c). A forked child goes on as its parent was. */
void control_start(struct thread *thread, const struct thread *forked_from);
void control_begin(struct thread *thread);
void control_on_entry(struct thread *thread, uint32_t node);
void control_on_exit(struct thread *thread, uint32_t node);
void control_fire(struct thread *thread, uint32_t triggers);
void control_follow_pause(struct thread *thread);

/* Spans (spans.c). */
void span_open(struct thread *thread, uint32_t node, bool counts_nested);
void span_close(struct thread *thread, uint32_t node);
void spans_settle(struct thread *thread);
uint32_t region_node(struct thread *thread, const char *name, size_t length);
void region_begin(struct thread *thread, enum region_source source, const char *name, size_t length);
void region_end(struct thread *thread, enum region_source source);

/* Markers and the requests of pmcb.h (markers.c, requests.c). */
bool is_marker_file(struct thread *thread, int fd);
void markers_written(struct thread *thread, const void *buffer, size_t size, bool is_vector);
void marker_requested(struct thread *thread, const char *text, size_t length);
void handle_request(int kind, const char *text);

/* Tracepoints as triggers (tracepoints.c). All but the last run aside. */
uint64_t tracepoint_find(const char *name);
void tracepoints_open_leader(struct thread *thread);
void tracepoints_open(struct thread *thread, int tick_fd);

/* Takes the counts from the record at `position` in the tick ring, and returns its trigger. */
uint32_t tracepoint_decode(struct thread *thread, uint64_t position, struct reading *reading);

#endif
