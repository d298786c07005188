/* One process's view of the arena (arena.h), and the handing out of its pages and lanes. */
#ifndef PMCB_PAGES_H
#define PMCB_PAGES_H

#include "arena.h"
#include <stdbool.h>

/* Mapped a window at a time, as a large mapping would count against the program's RLIMIT_AS. */
enum { WINDOW_PAGES = 256, MAX_WINDOWS = ARENA_MAX_PAGES / WINDOW_PAGES };

/* When shared memory is full, trees go on in pages that only this process can read and write out. */
#define PAGE_PRIVATE (UINT32_C(1) << 31)

struct arena {
    struct arena_header *header;
    uint32_t capacity;
    _Atomic uint32_t private_pages;
    uint8_t *_Atomic windows[MAX_WINDOWS];
    uint8_t *_Atomic private_windows[MAX_WINDOWS];
};

/* Maps a file of `bytes`, which need not stay open. With no file (-1), all pages are private. 0 or -errno. */
int arena_map(struct arena *arena, int fd, uint64_t bytes);
void arena_unmap(struct arena *arena);

/* NULL unless the page was handed out, and can be read here. */
void *arena_page(struct arena *arena, page_t page);

/* Zeroed pages that can be written without a fault, or 0. */
page_t arena_take_shared(struct arena *arena);
page_t arena_take(struct arena *arena);

/* The page that `link` names, ready for writing; a new one is linked if there is none. */
struct chain_page *arena_follow(struct arena *arena, _Atomic page_t *link);

/* Start with a zeroed cursor. The walk ends even if the list was bent into a circle. */
struct lane_cursor {
    page_t next;
    uint32_t visited;
};
struct lane *arena_next_lane(struct arena *arena, struct lane_cursor *cursor);

#define FOR_EACH_LANE(lane, arena) \
    for (struct lane_cursor lane##_cursor = {0}; ((lane) = arena_next_lane(arena, &lane##_cursor));)

/* Start with a zeroed cursor. NULL after the last node that can be read here. */
struct node_cursor {
    struct chain_page *page;
    uint32_t count;
};
struct node *lane_next_node(struct arena *arena, const struct lane *lane, struct node_cursor *cursor);

/* Where a NODE_COUNTED counts, or NULL. */
uint64_t *node_counter(struct arena *arena, const struct node *node);

/* Returns a lane in LANE_CLAIMED that holds only the empty pages of its last user, or NULL. */
struct lane *arena_claim_lane(struct arena *arena);
void arena_free_lane(struct arena *arena, struct lane *lane);

static inline bool lane_change_state(struct lane *lane, uint32_t from, enum lane_state to)
{
    return atomic_compare_exchange_strong(&lane->state, &from, to);
}

/* Sends the thread's next boundary down the slow path. */
static inline void lane_alert(struct lane *lane)
{
    lane->attention = 1;
    lane->seen = UINT64_MAX;
}

/* What the thread's CPU clock showed at the last reading. */
static inline uint64_t lane_cpu_clock(const struct lane *lane)
{
    return lane->time - lane->waited[0] - lane->waited[1] - lane->cpu_origin;
}

#endif
