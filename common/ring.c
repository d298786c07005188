#include "common/ring.h"
#include <string.h>

static uint64_t step(uint64_t position, page_t page)
{
    return ((position >> 32) + 1) << 32 | page;
}

static uint32_t distance(uint64_t from, uint64_t to)
{
    return (uint32_t)(to >> 32) - (uint32_t)(from >> 32);
}

struct packet_page *ring_start(struct arena *arena, struct ring *ring)
{
    page_t page = (page_t)ring->head;
    struct packet_page *packet = page & PAGE_PRIVATE ? NULL : arena_page(arena, page);
    if (!packet) {
        page = arena_take(arena);
        if (!(packet = arena_page(arena, page)))
            return NULL;
        packet->next = page;
        ring->size = 1;
    }
    packet->header = (struct packet_header){0};
    uint64_t position = step(ring->head, page);
    ring->tail = position;
    ring->head = position;
    return packet;
}

uint32_t ring_sealed_packets(const struct ring *ring)
{
    uint64_t tail = ring->tail;
    return distance(tail, ring->head);
}

/* Readers do not follow the open packet's link, so a page can be put there. */
static bool grow(struct arena *arena, struct ring *ring, struct packet_page *open)
{
    if (ring->head & PAGE_PRIVATE || arena->header->ring_pages >= arena->header->ring_budget)
        return false;
    page_t page = arena_take_shared(arena);
    struct packet_page *added = arena_page(arena, page);
    if (!added)
        return false;
    arena->header->ring_pages++;
    added->next = open->next;
    open->next = page;
    ring->size++;
    return true;
}

struct packet_page *ring_advance(struct arena *arena, struct ring *ring, uint32_t max_size)
{
    uint64_t head = ring->head;
    struct packet_page *open = arena_page(arena, (page_t)head);
    bool full = ring_sealed_packets(ring) + 1 >= ring->size;
    if (!open || (full && (ring->size >= max_size || !grow(arena, ring, open))))
        return NULL;
    page_t page = open->next;
    struct packet_page *next = arena_page(arena, page);
    if (next) {
        packet_commit(next, 0, 0);
        ring->head = step(head, page);
    }
    return next;
}

static bool copy_packet(struct packet_page *packet, struct ring_batch *batch)
{
    uint32_t counts = __atomic_load_n((packet_counts *)&packet->header.size, __ATOMIC_ACQUIRE);
    struct packet_header header = {.size = (uint16_t)counts, .records = (uint16_t)(counts >> 16)};
    if (!header.size || header.size > sizeof packet->records)
        return true;
    if (batch->size + sizeof header + header.size > batch->capacity)
        return false;
    memcpy(&header, &packet->header, offsetof(struct packet_header, size));
    memcpy(batch->bytes + batch->size, &header, sizeof header);
    memcpy(batch->bytes + batch->size + sizeof header, packet->records, header.size);
    batch->size += sizeof header + header.size;
    return true;
}

bool ring_copy(struct arena *arena, struct ring *ring, struct ring_batch *batch, bool with_open)
{
    uint64_t head = ring->head;
    uint32_t sealed = distance(batch->from, head);
    batch->to = batch->from;
    batch->size = 0;
    batch->complete = true;
    for (uint32_t i = 0; sealed < ARENA_MAX_PAGES && i < sealed + with_open; i++) {
        struct packet_page *packet = arena_page(arena, (page_t)batch->to);
        if (!packet || !(batch->complete = copy_packet(packet, batch)))
            break;
        if (i < sealed)
            batch->to = step(batch->to, packet->next);
    }
    /* Pages behind the tail may have been written again. */
    return distance(ring->tail, batch->from) < ARENA_MAX_PAGES;
}

void ring_release(struct ring *ring, const struct ring_batch *batch)
{
    uint64_t from = batch->from;
    atomic_compare_exchange_strong(&ring->tail, &from, batch->to);
}

void ring_drop_oldest(struct arena *arena, struct ring *ring)
{
    uint64_t tail = ring->tail;
    struct packet_page *oldest = arena_page(arena, (page_t)tail);
    if (oldest && tail != ring->head)
        atomic_compare_exchange_strong(&ring->tail, &tail, step(tail, oldest->next));
}
