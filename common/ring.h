/*
 * A thread's ring of timeline packets. One thread writes; the collector and the thread itself may
 * both read, with no lock that a killed reader could leave behind. Readers store packets first and
 * release them afterwards, so a race or a death can repeat a packet but never lose one.
 */
#ifndef PMCB_RING_H
#define PMCB_RING_H

#include "common/pages.h"

typedef uint32_t __attribute__((may_alias)) packet_counts; /* a header's size and records */

/* Publishes the records written so far. */
static inline void packet_commit(struct packet_page *packet, uint32_t size, uint32_t records)
{
    __atomic_store_n((packet_counts *)&packet->header.size, size | records << 16, __ATOMIC_RELEASE);
}

static inline void packet_add_record(struct packet_page *packet, uint32_t size)
{
    packet_counts *counts = (packet_counts *)&packet->header.size;
    __atomic_store_n(counts, *counts + size + (1 << 16), __ATOMIC_RELEASE);
}

/* Makes a lane's ring empty, and returns its open packet, or NULL. */
struct packet_page *ring_start(struct arena *arena, struct ring *ring);

uint32_t ring_sealed_packets(const struct ring *ring);

/*
 * Seals the open packet and returns the next, which is empty. The ring grows up to `max_size`
 * pages. Returns NULL, and changes nothing, if it is full.
 */
struct packet_page *ring_advance(struct arena *arena, struct ring *ring, uint32_t max_size);

/* Packets copied out of a ring, in the stored format. */
struct ring_batch {
    uint8_t *bytes;
    size_t capacity, size;
    uint64_t from, to; /* positions in the ring */
    bool complete;     /* nothing more was there */
};

/* Copies from `batch->from` on; the open packet too, if asked. False if another reader got there first. */
bool ring_copy(struct arena *arena, struct ring *ring, struct ring_batch *batch, bool with_open);

/* Gives a batch's sealed packets back to the writer. */
void ring_release(struct ring *ring, const struct ring_batch *batch);

/* Gives up the oldest sealed packet unread. */
void ring_drop_oldest(struct arena *arena, struct ring *ring);

#endif
