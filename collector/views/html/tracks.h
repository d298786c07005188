/*
 * Rows of a timeline in bounded memory. Items are kept as they are until their pool is full. Then its
 * resolution is doubled, and neighbours that together fit within the resolution become one item that
 * remembers their number, their sums and the longest of them. An item longer than that is never merged.
 */
#ifndef PMCB_HTML_TRACKS_H
#define PMCB_HTML_TRACKS_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_LANES = 96 }; /* of one track; deeper items are counted and left out */

struct item {
    uint64_t start, end;
    uint64_t count, busy, longest; /* of the merged items; busy is the sum of their lengths */
    /* The rest describes the longest. */
    uint32_t path, flags;
    const char *text; /* or NULL; must outlive the track */
    double value;
};

/* Items in order of time, none overlapping the next. */
struct item_row {
    struct item *items;
    uint64_t *costs; /* the pool's cost_count for each item */
    size_t count, capacity;
};

struct page_track {
    struct pool *pool;
    struct item_row *lanes;
    size_t lane_count;
    uint64_t too_deep;
};

/* Tracks that share a budget. Start with `limit` and `cost_count`, and zeros. */
struct pool {
    size_t limit;
    unsigned cost_count;
    uint64_t shortest; /* items shorter than this are left out */
    size_t count;
    uint64_t resolution; /* 0 while nothing has been merged */
    struct page_track **tracks;
    size_t track_count;
};

struct page_track *pool_add_track(struct pool *pool);
void pool_free(struct pool *pool);

/* Adds to the first lane from `depth` on that is free by then. Sets count, busy and longest itself. */
void track_add(struct page_track *track, size_t depth, struct item item, const uint64_t *costs);

#endif
