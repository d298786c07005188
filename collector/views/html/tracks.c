#include "views/html/tracks.h"

#include <string.h>

#include "base/memory.h"

struct page_track *pool_add_track(struct pool *pool)
{
    struct page_track *track = xcalloc(1, sizeof *track);
    track->pool = pool;
    *APPEND(pool->tracks, pool->track_count) = track;
    return track;
}

void pool_free(struct pool *pool)
{
    for (size_t t = 0; t < pool->track_count; t++) {
        struct page_track *track = pool->tracks[t];
        for (size_t l = 0; l < track->lane_count; l++) {
            free(track->lanes[l].items);
            free(track->lanes[l].costs);
        }
        free(track->lanes);
        free(track);
    }
    free(pool->tracks);
}

static bool merge_into_last(const struct pool *pool, struct item_row *lane, const struct item *item,
                            const uint64_t *costs)
{
    if (lane->count == 0 || item->end - lane->items[lane->count - 1].start >= pool->resolution)
        return false;
    struct item *last = &lane->items[lane->count - 1];
    uint64_t start = last->start, count = last->count + item->count, busy = last->busy + item->busy;
    if (item->longest > last->longest)
        *last = *item;
    last->start = start;
    last->end = item->end;
    last->count = count;
    last->busy = busy;
    for (unsigned i = 0; i < pool->cost_count; i++)
        lane->costs[(lane->count - 1) * pool->cost_count + i] += costs[i];
    return true;
}

static void resize(const struct pool *pool, struct item_row *lane)
{
    lane->capacity = lane->count + lane->count / 2 + 4;
    lane->items = xreallocarray(lane->items, lane->capacity, sizeof *lane->items);
    lane->costs = xreallocarray(lane->costs, lane->capacity * pool->cost_count + 1, sizeof *lane->costs);
}

static void append(struct pool *pool, struct item_row *lane, const struct item *item, const uint64_t *costs)
{
    for (unsigned i = 0; i < pool->cost_count; i++)
        lane->costs[lane->count * pool->cost_count + i] = costs[i];
    lane->items[lane->count++] = *item;
    pool->count++;
}

static void merge_lane_again(struct pool *pool, struct item_row *lane)
{
    size_t count = lane->count;
    pool->count -= count;
    lane->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct item item = lane->items[i];
        const uint64_t *costs = lane->costs + i * pool->cost_count;
        if (!merge_into_last(pool, lane, &item, costs))
            append(pool, lane, &item, costs);
    }
    resize(pool, lane);
}

/* Frees a fifth of the pool, so that the work of merging stays in proportion to what is added. */
static void coarsen(struct pool *pool)
{
    enum { FINEST_RESOLUTION = 128 };
    while (pool->count > pool->limit - pool->limit / 5) {
        if (pool->resolution > UINT64_MAX / 2) { /* more lanes than room: each is down to one item */
            pool->limit = 2 * pool->count;
            return;
        }
        pool->resolution = pool->resolution ? 2 * pool->resolution : FINEST_RESOLUTION;
        for (size_t t = 0; t < pool->track_count; t++)
            for (size_t l = 0; l < pool->tracks[t]->lane_count; l++)
                merge_lane_again(pool, &pool->tracks[t]->lanes[l]);
    }
}

static struct item_row *free_lane(struct page_track *track, size_t depth, uint64_t start)
{
    for (; depth < MAX_LANES; depth++) {
        while (depth >= track->lane_count)
            *APPEND(track->lanes, track->lane_count) = (struct item_row){0};
        struct item_row *lane = &track->lanes[depth];
        if (lane->count == 0 || lane->items[lane->count - 1].end <= start)
            return lane;
    }
    return NULL;
}

void track_add(struct page_track *track, size_t depth, struct item item, const uint64_t *costs)
{
    struct pool *pool = track->pool;
    item.end = item.end > item.start ? item.end : item.start;
    if (item.end - item.start < pool->shortest)
        return;
    struct item_row *lane = free_lane(track, depth, item.start);
    if (!lane) {
        track->too_deep++;
        return;
    }
    item.count = 1;
    item.busy = item.longest = item.end - item.start;
    if (merge_into_last(pool, lane, &item, costs))
        return;
    if (lane->count == lane->capacity)
        resize(pool, lane);
    append(pool, lane, &item, costs);
    if (pool->count > pool->limit)
        coarsen(pool);
}
