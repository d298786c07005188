/* Writing a thread's timeline records (record.h) into its ring. */
#ifndef PMCB_TIMELINE_WRITER_H
#define PMCB_TIMELINE_WRITER_H

#include "common/ring.h"
#include "measure/meter.h"

/* The most that a quick reading writes. */
enum { QUICK_RECORD_BYTES = 2 + VARINT_MAX_BYTES + 2 * BOUNDARY_MAX_BYTES };

static ALWAYS_INLINE void timeline_commit(struct thread *thread, uint8_t *end)
{
    struct timeline *timeline = &thread->timeline;
    uint32_t size = (uint32_t)(end - timeline->next);
    timeline->next = end;
    thread->lane->records++;
    packet_add_record(timeline->packet, size);
}

/* Down to timeline_put_shim_time(), the caller has made sure of the room. */
static ALWAYS_INLINE void timeline_put_boundary(struct thread *thread, enum record_shape shape, uint32_t node,
                                                uint64_t time, uint64_t unobserved)
{
    struct timeline *timeline = &thread->timeline;
    int64_t change = (int64_t)node - timeline->node;
    uint64_t elapsed = time - timeline->time;
    timeline->node = node;
    timeline->time = time;
    timeline_commit(thread, put_boundary(timeline->next, shape, change, elapsed, unobserved));
}

/* As put_varint(), with no branch on the length. Writes up to 3 bytes more. */
static ALWAYS_INLINE uint8_t *put_erratic_varint(uint8_t *out, uint64_t value)
{
    if (unlikely(value >> 21))
        return put_varint(out, value);
    uint32_t second = value >= 1 << 7, third = value >= 1 << 14,
             spread = (uint32_t)(value + (value & ~UINT64_C(0x7f)));
    spread += (spread & ~UINT32_C(0x7fff)) + (second << 7) + (third << 15);
    __builtin_memcpy(out, &spread, sizeof spread);
    return out + 1 + second + third;
}

/* A MOVE over the unread stretch before a probe, whose numbers are too erratic for the CPU to predict their
 * lengths. */
static ALWAYS_INLINE void timeline_put_unread(struct thread *thread, uint32_t node, uint64_t time,
                                              uint64_t unobserved)
{
    struct timeline *timeline = &thread->timeline;
    uint64_t head = zigzag((int64_t)node - timeline->node) << 2 | RECORD_MOVE,
             elapsed = time - timeline->time;
    timeline->node = node;
    timeline->time = time;
    uint8_t *out = put_erratic_varint(put_erratic_varint(timeline->next, head), elapsed);
    timeline_commit(thread, put_erratic_varint(out, unobserved));
}

/* For the first quick reading after a full one. */
static ALWAYS_INLINE void timeline_put_shim_time(struct thread *thread, uint64_t shim)
{
    uint8_t *out = thread->timeline.next, *end = put_varint(out + 2, shim);
    out[0] = DETAIL_COSTS << 2 | RECORD_DETAIL;
    out[1] = (uint8_t)(end - (out + 2));
    timeline_commit(thread, end);
}

/* Runs aside. */
bool timeline_start(struct thread *thread);

/* Goes on in a new packet. */
void timeline_break(struct thread *thread);

static inline void timeline_reserve(struct thread *thread, size_t bytes)
{
    if (unlikely(thread->timeline.next + bytes > thread->timeline.end))
        timeline_break(thread);
}

/* The rest does nothing while recording is off, or in a handler that interrupted a reading. */

/* Describes the interval up to `now`; the next timeline_step() or timeline_flush() ends it. The counts are
 * those of the last `counted_time` ns on the CPU. */
void timeline_interval(struct thread *thread, uint64_t now, const struct reading *own, uint64_t counted_time,
                       const struct activity *activity);

void timeline_step(struct thread *thread, enum record_shape shape, uint32_t node);
void timeline_flush(struct thread *thread);

void timeline_wait(struct thread *thread, uint32_t node, enum wait_kind kind, uint64_t start,
                   uint64_t length);
void timeline_marker(struct thread *thread, enum marker_source source, const char *text, size_t length);

/* A detail that happens at this reading. */
void timeline_event(struct thread *thread, enum detail_type type, uint32_t node);

#endif
