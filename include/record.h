/*
 * Timeline records, as stored in packets (format.h). A record starts with a varint whose low two
 * bits are its shape.
 *
 * A boundary record has `zigzag(node - previous node)` in the other bits, where node is on top of
 * the stack afterwards, and then the ns since the previous boundary record:
 *
 *   ENTER  a call began. If the node did not change, the function called itself.
 *   EXIT   a call returned or was jumped out of. If the node did not change, a recursive one.
 *          With either, the time since the previous boundary record was one segment.
 *   MOVE   the thread is now at this node. A third varint says how many boundaries passed
 *          unobserved on the way; 0 means that it was one segment, as above.
 *
 * A call node's unwound frames (NODE_FRAME) come and go with it.
 *
 * A detail record has its type in the other bits, then a length and that many bytes, so unknown
 * types can be skipped. Its contents are varints, with text last.
 */
#ifndef PMCB_RECORD_H
#define PMCB_RECORD_H

#include "format.h"
#include "wire.h"

enum record_shape { RECORD_ENTER, RECORD_EXIT, RECORD_MOVE, RECORD_DETAIL };

enum detail_type {
    /*
     * shim ns, off-CPU ns, then a count for each event (trailing zeros left out, the shim's share
     * taken out). Describes the interval that the NEXT boundary record ends, so the program's own
     * wall time is that interval less shim ns, and its cpu time is that less off-CPU ns. Without
     * this record, shim ns is THREAD_MEASURED_NS plus THREAD_UNMEASURED_PS for each unobserved
     * boundary, at most the whole interval, and the rest is 0.
     */
    DETAIL_COSTS,
    /*
     * node, enum wait_kind, start (zigzag, ns after the previous boundary record), ns off the CPU; then, if
     * known, the NODE_FILE or NODE_LOCK waited for; then, if known, the THREAD_ID and node of its holder.
     */
    DETAIL_WAIT,
    /* The rest happened at the time and node of the PREVIOUS boundary record. */
    DETAIL_TEXT,         /* text: the start of the next marker, which is too long for one record */
    DETAIL_MARKER,       /* enum marker_source, text. A write's EXIT record follows. */
    DETAIL_REGION_BEGIN, /* its NODE_REGION; regions of markers, pmcb.h and toggles alike */
    DETAIL_REGION_END,   /* likewise */
    DETAIL_OFF,          /* recording is off: the next interval counts for nothing */
};

enum wait_kind { WAIT_BLOCKED, WAIT_PREEMPTED };

enum marker_source {
    MARKER_WRITTEN, /* to trace_marker, so ftrace may hold a copy, timed before the next boundary */
    MARKER_PRIVATE, /* by pmcb_mark(), where trace_marker could not be written */
};

enum {
    BOUNDARY_MAX_BYTES = 3 * VARINT_MAX_BYTES,
    DETAIL_MAX_BYTES = 2048, /* of contents */
};

static inline uint8_t *put_boundary(uint8_t *out, enum record_shape shape, int64_t node_change,
                                    uint64_t elapsed, uint64_t unobserved)
{
    out = put_varint(put_varint(out, zigzag(node_change) << 2 | shape), elapsed);
    return shape == RECORD_MOVE ? put_varint(out, unobserved) : out;
}

static inline uint8_t *put_detail(uint8_t *out, enum detail_type type, const void *contents, size_t size)
{
    out = put_varint(put_varint(out, (uint64_t)type << 2 | RECORD_DETAIL), size);
    __builtin_memcpy(out, contents, size);
    return out + size;
}

/* Start with the packet's time and node, and pass the same record to each call of get_record(). */
struct record {
    enum record_shape shape;
    uint32_t node; /* not checked against the tree */
    uint64_t time;
    uint64_t elapsed, unobserved; /* of a boundary record */
    uint64_t detail_type;
    struct wire_reader detail;
};

/* Returns false at the end, or on damage, which sets `failed`. */
static inline bool get_record(struct wire_reader *in, struct record *record)
{
    if (in->next >= in->end)
        return false;
    uint64_t head = get_varint(in), second = get_varint(in);
    record->shape = (enum record_shape)(head & 3);
    if (record->shape == RECORD_DETAIL) {
        const uint8_t *contents = get_bytes(in, second);
        record->detail_type = head >> 2;
        record->detail = contents ? wire_reader(contents, second) : wire_reader(in->next, 0);
    } else {
        record->node += (uint32_t)unzigzag(head >> 2);
        record->time += second;
        record->elapsed = second;
        record->unobserved = record->shape == RECORD_MOVE ? get_varint(in) : 0;
    }
    return !in->failed;
}

#endif
