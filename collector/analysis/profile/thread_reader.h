/* Reads one thread's nodes in the profile's terms: its events, paths and names. Private to analysis/. */
#ifndef PMCB_ANALYSIS_THREAD_READER_H
#define PMCB_ANALYSIS_THREAD_READER_H

#include "analysis/profile/excerpt.h"
#include "analysis/profile/path_set.h"
#include "format/samples.h"

/* Where a column of the thread's counts belongs. */
struct column_use {
    int event;    /* in the profile; -1 if it was not counted */
    double scale; /* above 1 if it was multiplexed */
};

struct thread_node {
    uint64_t kind;
    struct draft_path *draft;              /* the root's for a node outside the tree */
    const struct named_function *function; /* NULL for the root and regions */
    const struct named_function *pathless; /* in its place, in a node that is counted or declined */
    struct text_entry *region, *reason;
    struct node_frame frame; /* as `function`, unless a hooked caller was inlined at the address */
    bool is_located;         /* its address is that of a sample or of a call, not just of its function */
    uint32_t measured;       /* the nearest NODE_FUNCTION or NODE_CALL at or above it, or 0 */
    uint32_t bearer;         /* the node whose path a NODE_PART here would be on */
};

/* Start with {.profile = profile}; one can read thread after thread. */
struct thread_reader {
    const struct profile *profile;
    struct stored_thread stored;
    struct column_use events[MAX_EVENTS];
    event_set counted;
    const struct thread_excerpt *excerpt; /* if the profile has one: its costs replace the stored ones */
    struct node_reader rows;
    struct thread_node *nodes; /* those read so far */
    size_t node_count;
    const struct named_module **modules;
    struct kernel_part *kernel_parts; /* follow the stored nodes, if the scope has kernel frames */
    size_t kernel_part_count;
};

/* The chunk must last while the nodes are read. Returns false if it is malformed. */
bool thread_reader_start(struct thread_reader *reader, const struct chunk *chunk);

/* The same for a thread of the profile. */
bool thread_reader_open(struct thread_reader *reader, uint32_t thread);

/* Looks the thread's events up again, after some were added to the profile. */
void thread_reader_match_events(struct thread_reader *reader);

/* Returns NULL after the last node. */
const struct thread_node *thread_reader_next(struct thread_reader *reader, struct stored_node *row);

/* The frames that a node adds to its parent's path, from the innermost. Returns how many. */
unsigned thread_node_frames(const struct thread_reader *reader, const struct thread_node *node,
                            struct node_frame frames[MAX_INLINED_DEPTH]);

/* True if it has calls, or costs of an event that was counted. */
bool node_holds_anything(const struct thread_reader *reader, const struct stored_node *row);

void thread_reader_free(struct thread_reader *reader);

static inline bool event_was_counted(const struct stored_event *event)
{
    return event->method != READ_NONE && slice_text_length(event->name) &&
           (event->running || !event->enabled);
}

/* Scales a multiplexed count, and saturates. */
static inline int64_t scale_count(int64_t count, double scale)
{
    if (scale == 1)
        return count;
    double scaled = (double)count * scale;
    return scaled >= 0x1p62 ? INT64_C(1) << 62 : scaled <= -0x1p62 ? -(INT64_C(1) << 62) : (int64_t)scaled;
}

#endif
