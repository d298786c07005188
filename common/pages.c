#include "common/pages.h"
#include "common/system.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

/* Windows overlap by the largest page size, so that each can be mapped from the one before it. */
enum { WINDOW_BYTES = WINDOW_PAGES * PAGE_BYTES, MAPPED_BYTES = WINDOW_BYTES + (64 << 10) };

/* A store into a hole of a full tmpfs is SIGBUS, whereas the kernel's own store is an error. */
static bool commit(void *page)
{
    return SYS(rt_sigprocmask, SIG_BLOCK, NULL, (uint8_t *)page + PAGE_BYTES - sizeof(uint64_t),
               sizeof(uint64_t)) == 0;
}

static uint8_t *install(uint8_t *_Atomic *slot, long address)
{
    uint8_t *earlier = NULL;
    if (address <= 0)
        return NULL;
    keep_unlocked((void *)address, MAPPED_BYTES);
    if (atomic_compare_exchange_strong(slot, &earlier, (uint8_t *)address))
        return (uint8_t *)address;
    unmap_memory((void *)address, MAPPED_BYTES);
    return earlier;
}

int arena_map(struct arena *arena, int fd, uint64_t bytes)
{
    int kind = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    long address = SYS(mmap, NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, kind, fd, 0);
    uint8_t *first = install(arena->windows, address);
    if (!first)
        return (int)address;
    SYS(madvise, first, MAPPED_BYTES, MADV_DONTDUMP);
    arena->header = (struct arena_header *)first;
    arena->capacity = fd < 0 ? 1 : (uint32_t)least(bytes / PAGE_BYTES, ARENA_MAX_PAGES);
    if (commit(first))
        return 0;
    arena_unmap(arena);
    return -ENOSPC;
}

void arena_unmap(struct arena *arena)
{
    for (unsigned i = 0; i < MAX_WINDOWS && arena->windows[i]; i++)
        unmap_memory(atomic_exchange(&arena->windows[i], NULL), MAPPED_BYTES);
    arena->header = NULL;
}

/* An old size of zero makes mremap map more of the same file, with no descriptor. */
static uint8_t *shared_window(struct arena *arena, unsigned wanted)
{
    uint8_t *window = arena->windows[wanted];
    if (window)
        return window;
    window = arena->windows[0];
    for (unsigned i = 1; window && i <= wanted; i++) {
        uint8_t *next = arena->windows[i];
        window = next ? next
                      : install(&arena->windows[i],
                                SYS(mremap, window + WINDOW_BYTES, 0, MAPPED_BYTES, MREMAP_MAYMOVE));
    }
    return window;
}

void *arena_page(struct arena *arena, page_t page)
{
    uint32_t number = page & ~PAGE_PRIVATE;
    uint8_t *window = NULL;
    if (page & PAGE_PRIVATE) {
        if (number < arena->private_pages && number < ARENA_MAX_PAGES)
            window = arena->private_windows[number / WINDOW_PAGES];
    } else if (page && page < arena->capacity && page < arena->header->pages) {
        window = shared_window(arena, number / WINDOW_PAGES);
    }
    return window ? window + (size_t)(number % WINDOW_PAGES) * PAGE_BYTES : NULL;
}

page_t arena_take_shared(struct arena *arena)
{
    if (arena->header->pages >= arena->capacity)
        return 0;
    page_t page = arena->header->pages++, after = page + 1;
    void *bytes = arena_page(arena, page);
    if (bytes && commit(bytes)) {
        memset(bytes, 0, PAGE_BYTES);
        return page;
    }
    atomic_compare_exchange_strong(&arena->header->pages, &after, page);
    return 0;
}

page_t arena_take(struct arena *arena)
{
    page_t page = arena_take_shared(arena);
    if (page || arena->private_pages >= ARENA_MAX_PAGES)
        return page;
    uint32_t number = arena->private_pages++;
    if (number >= ARENA_MAX_PAGES)
        return 0;
    uint8_t *_Atomic *window = &arena->private_windows[number / WINDOW_PAGES];
    if (!*window && !install(window, (long)map_memory(MAPPED_BYTES)))
        return 0;
    memset(arena_page(arena, PAGE_PRIVATE | number), 0, PAGE_BYTES);
    return PAGE_PRIVATE | number;
}

struct chain_page *arena_follow(struct arena *arena, _Atomic page_t *link)
{
    /* A private page that is linked already belonged to the lane's last user. */
    page_t known = *link;
    struct chain_page *page = known & PAGE_PRIVATE ? NULL : arena_page(arena, known);
    if (page) {
        memset(page->bytes, 0, sizeof page->bytes);
        return page;
    }
    page_t fresh = arena_take(arena);
    *link = fresh;
    return arena_page(arena, fresh);
}

struct lane *arena_next_lane(struct arena *arena, struct lane_cursor *cursor)
{
    page_t page = cursor->visited++ ? cursor->next : arena->header->lanes;
    if (cursor->visited > least(arena->header->pages, arena->capacity) || page & PAGE_PRIVATE)
        return NULL;
    struct lane *lane = arena_page(arena, page);
    cursor->next = lane ? lane->next_lane : 0;
    return lane;
}

struct node *lane_next_node(struct arena *arena, const struct lane *lane, struct node_cursor *cursor)
{
    size_t size = node_bytes((unsigned)least(lane->events, MAX_EVENTS));
    size_t place = cursor->count % (sizeof cursor->page->bytes / size);
    if (cursor->count >= least(lane->nodes, MAX_NODES))
        return NULL;
    if (!place && !(cursor->page = arena_page(arena, cursor->count ? cursor->page->next : lane->first_nodes)))
        return NULL;
    cursor->count++;
    return (struct node *)(cursor->page->bytes + place * size);
}

uint64_t *node_counter(struct arena *arena, const struct node *node)
{
    struct chain_page *page = node->kind == NODE_COUNTED ? arena_page(arena, node->counter_page) : NULL;
    return page ? (uint64_t *)page->bytes + node->counter_index % COUNTERS_IN_PAGE : NULL;
}

static struct lane *reuse_lane(struct arena *arena)
{
    struct lane *lane;
    if (arena->header->free_lanes <= 0)
        return NULL;
    FOR_EACH_LANE (lane, arena) {
        if (lane->state == LANE_FREE && lane_change_state(lane, LANE_FREE, LANE_CLAIMED)) {
            arena->header->free_lanes--;
            memset(lane, 0, offsetof(struct lane, ring));
            lane->exiting = 0;
            lane->seen_alive = lane->seen_alive_cpu = 0;
            return lane;
        }
    }
    return NULL;
}

struct lane *arena_claim_lane(struct arena *arena)
{
    struct lane *lane = reuse_lane(arena);
    if (!lane) {
        page_t page = arena_take(arena);
        if (!(lane = arena_page(arena, page)))
            return NULL;
        lane->state = LANE_CLAIMED;
        lane->is_private = page & PAGE_PRIVATE;
        if (!lane->is_private) {
            page_t first = arena->header->lanes;
            do
                lane->next_lane = first;
            while (!atomic_compare_exchange_weak(&arena->header->lanes, &first, page));
        }
    }
    arena->header->unwritten++;
    return lane;
}

void arena_free_lane(struct arena *arena, struct lane *lane)
{
    lane->state = LANE_FREE;
    if (!lane->is_private)
        arena->header->free_lanes++;
}
