/* What narrows a profile: toggles, pauses, regions and markers. All of it happens inside a boundary. */
#ifndef PMCB_CONTROL_H
#define PMCB_CONTROL_H

#include "state/thread.h"

/* Toggles and pauses (toggles.c). A forked child goes on as its parent was. */
void control_start(struct thread *thread, const struct thread *forked_from);
void control_begin(struct thread *thread);
void control_on_entry(struct thread *thread, uint32_t node);
void control_on_exit(struct thread *thread, uint32_t node);
void control_fire(struct thread *thread, uint32_t triggers);
void control_follow_pause(struct thread *thread);

/* Accounts for the segment that ends `now`, in parts if recording was switched during it (cuts.c). */
void control_close_segment(struct thread *thread, const struct reading *now);

/* Spans (spans.c). */
void span_open(struct thread *thread, uint32_t node, bool counts_nested);
void span_close(struct thread *thread, uint32_t node);
void spans_settle(struct thread *thread);
uint32_t region_node(struct thread *thread, const char *name, size_t length);
void region_begin(struct thread *thread, enum region_source source, const char *name, size_t length);
void region_end(struct thread *thread, enum region_source source);

/* Markers (markers.c). */
bool is_marker_file(struct thread *thread, int fd);
void markers_written(struct thread *thread, const void *buffer, size_t size, bool is_vector);
void marker_requested(struct thread *thread, const char *text, size_t length);

#endif
