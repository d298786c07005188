#include "measure/timeline.h"
#include "base/aside.h"
#include "measure/awaited.h"
#include <string.h>

/* With a collector the ring rides out its pauses; without one it only gathers enough for a write. */
enum { RING_WITH_COLLECTOR = 512, RING_ALONE = 15 };

#define LONGEST_WAIT (SECOND / 4)

enum { COSTS_BYTES = (2 + MAX_EVENTS) * VARINT_MAX_BYTES, DETAIL_HEAD_BYTES = 4 };

static void begin_packet(struct thread *thread, struct packet_page *packet)
{
    struct timeline *timeline = &thread->timeline;
    packet_commit(packet, 0, 0);
    packet->header.thread = thread->lane->id;
    packet->header.first_record = thread->lane->records;
    packet->header.time = timeline->time;
    packet->header.node = timeline->node;
    timeline->packet = packet;
    timeline->next = packet->records;
    timeline->end = packet->records + sizeof packet->records;
}

bool timeline_start(struct thread *thread)
{
    struct packet_page *packet = ring_start(&process.run.arena, &thread->lane->ring);
    thread->lane->records = 0;
    thread->timeline.is_pending = false;
    if (packet)
        begin_packet(thread, packet);
    return packet;
}

/* Only an exact trace waits, and only for a collector that can write where we cannot. */
static void wait_for_collector(struct ring *ring)
{
    uint64_t deadline = clock_monotonic() + LONGEST_WAIT;
    while (process.overheads.every == 1 && ring_sealed_packets(ring) + 1 >= ring->size &&
           collector_is_draining() && clock_monotonic() < deadline)
        SYS(nanosleep, (&(struct timespec){.tv_nsec = 200 * MICROSECOND}), NULL);
}

static OUT_OF_LINE void empty_ring(struct lane *lane, struct timeline *timeline)
{
    uint8_t buffer[OWN_HARVEST_BYTES];
    struct arena *arena = &process.run.arena;
    if (lane->ring.size == 1) { /* it could not grow, so its only packet must go at once */
        harvest_open_packet(OWN_HARVEST(buffer), lane);
    } else if (harvest_packets(OWN_HARVEST(buffer), lane) < 0) {
        if (!timeline->waited_in_vain)
            wait_for_collector(&lane->ring);
        timeline->waited_in_vain = ring_sealed_packets(&lane->ring) + 1 >= lane->ring.size;
        if (timeline->waited_in_vain)
            ring_drop_oldest(arena, &lane->ring);
    }
}

static void next_packet(struct thread *thread, void *unused)
{
    struct arena *arena = &process.run.arena;
    struct lane *lane = thread->lane;
    struct packet_page *packet = NULL;
    (void)unused;
    if (lane->state == LANE_ACTIVE) {
        uint32_t size = arena->header->collector_seen ? RING_WITH_COLLECTOR : RING_ALONE;
        if ((packet = ring_advance(arena, &lane->ring, size))) {
            thread->timeline.waited_in_vain = false;
        } else {
            empty_ring(lane, &thread->timeline);
            packet = ring_advance(arena, &lane->ring, size);
        }
    }
    begin_packet(thread, packet ? packet : thread->timeline.packet);
}

void timeline_break(struct thread *thread)
{
    run_aside(thread, next_packet, NULL);
}

static bool is_writing(const struct thread *thread)
{
    return thread->lane->recording && !thread->nested;
}

static void put(struct thread *thread, enum detail_type type, const void *contents, size_t size)
{
    timeline_commit(thread, put_detail(thread->timeline.next, type, contents, size));
}

static void write_detail(struct thread *thread, enum detail_type type, const void *contents, size_t size)
{
    /* With room for a boundary record as well, so that costs stay with theirs. */
    timeline_reserve(thread, DETAIL_HEAD_BYTES + size + BOUNDARY_MAX_BYTES);
    put(thread, type, contents, size);
}

static void write_costs(struct thread *thread, uint64_t shim, uint64_t waited, const uint64_t *counts)
{
    uint8_t contents[COSTS_BYTES], *out = put_varint(put_varint(contents, shim), waited);
    for (unsigned i = 0; i < process.events.count; i++)
        out = put_varint(out, counts[i]);
    while (out > contents + 1 && !out[-1])
        out--;
    write_detail(thread, DETAIL_COSTS, contents, (size_t)(out - contents));
}

void timeline_interval(struct thread *thread, uint64_t now, const struct reading *own, uint64_t counted_time,
                       const struct activity *activity)
{
    struct meter *meter = &thread->meter;
    uint64_t waited = activity->waited[WAIT_BLOCKED] + activity->waited[WAIT_PREEMPTED], counts[MAX_EVENTS];
    uint64_t shim = meter->reading_ns + excess(now - thread->lane->time, waited + own->time);
    for (unsigned i = 0; i < MAX_EVENTS; i++)
        counts[i] = own->counts[i];
    meter->reading_ns = 0;

    /* After unobserved boundaries, the segment is shown from when it is known to have been under way. */
    if (meter->segment.unobserved || (meter->counted.quick_probes && thread->counters.has_polled)) {
        uint64_t since = least(activity->known_since, now - waited), before[MAX_EVENTS];
        uint64_t rest_cpu = least(now - since - waited, own->time);
        for (unsigned i = 0; i < process.events.count; i++) {
            bool is_exact = !is_polled(thread, i);
            before[i] = is_exact ? 0 : counts[i] - scale(counts[i], rest_cpu, counted_time);
            counts[i] -= before[i];
        }
        uint64_t later_shim = least(shim, now - since - waited - rest_cpu);
        write_costs(thread, shim - later_shim, 0, before);
        timeline_put_boundary(thread, RECORD_MOVE, thread->top->node, most(since, thread->timeline.time),
                              most(meter->segment.unobserved, 1));
        shim = later_shim;
    }
    write_costs(thread, shim, waited, counts);
    thread->timeline.is_pending = true;
}

void timeline_step(struct thread *thread, enum record_shape shape, uint32_t node)
{
    if (!is_writing(thread))
        return;
    timeline_reserve(thread, BOUNDARY_MAX_BYTES);
    timeline_put_boundary(thread, shape, node, thread->lane->time, 0);
    thread->timeline.is_pending = false;
}

void timeline_flush(struct thread *thread)
{
    if (thread->timeline.is_pending)
        timeline_step(thread, RECORD_MOVE, thread->top->node);
}

void timeline_wait(struct thread *thread, uint32_t node, enum wait_kind kind, uint64_t start, uint64_t length)
{
    uint8_t contents[4 * VARINT_MAX_BYTES + AWAITED_MAX_BYTES],
        *out = put_varint(put_varint(contents, node), kind);
    out = put_varint(put_varint(out, zigzag((int64_t)(start - thread->timeline.time))), length);
    if (kind == WAIT_BLOCKED)
        out = put_awaited(out, thread, node);
    write_detail(thread, DETAIL_WAIT, contents, (size_t)(out - contents));
}

void timeline_marker(struct thread *thread, enum marker_source source, const char *text, size_t length)
{
    enum { PIECE = DETAIL_MAX_BYTES - 1 };
    if (!is_writing(thread))
        return;
    for (; length > PIECE; text += PIECE, length -= PIECE)
        write_detail(thread, DETAIL_TEXT, text, PIECE);
    timeline_reserve(thread, DETAIL_HEAD_BYTES + 1 + length);
    uint8_t *out = put_varint(thread->timeline.next, DETAIL_MARKER << 2 | RECORD_DETAIL);
    out = put_varint(put_varint(out, 1 + length), source);
    timeline_commit(thread, (uint8_t *)memcpy(out, text, length) + length);
}

void timeline_event(struct thread *thread, enum detail_type type, uint32_t node)
{
    uint8_t contents[VARINT_MAX_BYTES];
    if (!is_writing(thread))
        return;
    timeline_flush(thread);
    write_detail(thread, type, contents, node ? (size_t)(put_varint(contents, node) - contents) : 0);
}
