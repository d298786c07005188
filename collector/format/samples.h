/* What sampling adds to a THREAD chunk. Its paths are ordinary nodes, after the shim's own. */
#ifndef PMCB_FORMAT_SAMPLES_H
#define PMCB_FORMAT_SAMPLES_H

#include "format/contents.h"

enum sample_kind { SAMPLE_CPU, SAMPLE_BLOCKED, SAMPLE_PREEMPTED, SAMPLE_FIRST_EVENT };
enum { SAMPLE_KINDS = SAMPLE_FIRST_EVENT + MAX_EVENTS };

struct stored_sample {
    uint64_t time; /* stored as the change since the row before; a wait's is its start */
    uint32_t kind; /* enum sample_kind; the thread's events follow in their order */
    uint32_t node;
    /*
     * Where the shim's timeline has this cost: 0 for the root, or a NODE_FUNCTION or NODE_CALL at or above
     * `node`. Those with 0 add up to what was taken from the root and given to their nodes.
     */
    uint32_t measured_node;
    uint32_t kernel_frame; /* the innermost, or 0 in user mode */
    uint64_t amount;       /* what it stands for: ns, or a count that is not yet scaled for multiplexing */
    uint64_t length;       /* of a wait. It is less than `amount` if the wait stands for others too. */
};

/* Times are kept to this many ns, and so are amounts of time. */
enum { SAMPLE_GRAIN_NS = 1000 };

void put_sample(struct byte_buffer *rows, const struct stored_sample *sample, uint64_t previous_time);

/* Start with {0} and pass the same sample each time. Numbers of nodes and frames are not checked. */
bool get_sample(struct wire_reader *rows, struct stored_sample *sample);

static inline bool sample_is_wait(uint32_t kind)
{
    return kind == SAMPLE_BLOCKED || kind == SAMPLE_PREEMPTED;
}

#endif
