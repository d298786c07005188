/*
 * The live layout: one shared-memory file for each run, made of pages that refer to each other by
 * number. It is free to change between releases. Any process of the run may have scribbled on it,
 * so it holds no pointers and readers check every number.
 */
#ifndef PMCB_ARENA_LAYOUT_H
#define PMCB_ARENA_LAYOUT_H

#include "format.h"
#include <stdatomic.h>
#include <stddef.h>

#define ARENA_MAGIC UINT64_C(0x01616e6572616d70) /* the top byte numbers the layout */

enum { PAGE_BYTES = 4096, ARENA_MAX_PAGES = 1 << 18, EVENT_NAME_BYTES = 128, MAX_EARLIER_WINDOWS = 64 };

typedef uint32_t page_t; /* 0, the header's number, means none */

#define ARENA_CLOSED (UINT32_C(1) << 31)

/* Recording is allowed from `resumed` until `paused`, which is UINT64_MAX if no pause has come. */
struct pause_window {
    _Atomic uint64_t resumed, paused;
};

struct arena_header {
    uint64_t magic;
    uint64_t timeline_limit;
    uint32_t ring_budget;   /* pages by which rings may grow, so that trees always find room */
    int32_t inherited_fd;   /* where processes keep this file open across exec */
    _Atomic uint32_t pages; /* handed out so far; they stay with their lane for good */
    _Atomic uint32_t ring_pages;
    _Atomic page_t lanes;
    _Atomic int32_t free_lanes;
    _Atomic uint32_t unwritten; /* lanes in use and forks under way, or ARENA_CLOSED */
    _Atomic uint32_t paused;    /* how new processes start */
    _Atomic uint32_t sandboxed; /* some process has a seccomp filter that would kill the shim */
    _Atomic uint32_t sampled;   /* the collector samples every thread, so code without hooks needs no ticks */
    _Atomic uint64_t said;      /* hashes of the warnings that were already printed */
    _Atomic uint64_t next_id;
    _Atomic uint64_t timeline_position;
    _Atomic uint64_t collector_seen; /* when a collector last drained */
    uint64_t collector_pid_namespace;
    char run_path[3900];
};
_Static_assert(sizeof(struct arena_header) < PAGE_BYTES, "the header is one page");

/* Every page after the header starts with the number of the next in its chain. */
struct chain_page {
    _Atomic page_t next;
    uint32_t unused;
    uint8_t bytes[PAGE_BYTES - 8];
};

enum { COUNTERS_IN_PAGE = sizeof(struct chain_page) / sizeof(uint64_t) - 1 };

struct packet_page {
    _Atomic page_t next;
    uint32_t unused;
    struct packet_header header; /* size and records change together, in one store */
    uint8_t records[PAGE_BYTES - 8 - sizeof(struct packet_header)];
};

/* A circle of packet pages that can grow. Each end is `sequence << 32 | page`. */
struct ring {
    _Atomic uint64_t head; /* the open packet */
    _Atomic uint64_t tail; /* the oldest that is not yet stored */
    uint32_t size;
};

struct estimate {
    int64_t sum;
    uint64_t variance_low, variance_high;
};

/* A row of THREAD_NODES. Nodes are packed into a chain of pages and never straddle two. */
struct node {
    union {
        uint64_t calls;
        struct { /* a NODE_COUNTED's lie apart, so that hot counters share cache lines */
            page_t counter_page;
            uint32_t counter_index;
        };
    };
    uint64_t key;
    uint32_t parent;
    uint16_t module;
    uint8_t kind;
    uint8_t is_open; /* a span that has begun and not ended */
    union {
        uint64_t waited[2]; /* by enum wait_kind */
        struct {            /* a NODE_COUNTED never stops counting, so whoever pauses it keeps these */
            uint64_t calls_at_pause, calls_while_paused;
        };
    };
    struct estimate columns[]; /* cpu, then each event */
};

static inline size_t node_bytes(unsigned events)
{
    return sizeof(struct node) + (1 + (size_t)events) * sizeof(struct estimate);
}

enum lane_state {
    LANE_FREE,
    LANE_CLAIMED, /* being set up or written out */
    LANE_ACTIVE,
    LANE_FINISHED, /* its thread is gone, and it could not be written out */
    LANE_WRITTEN,  /* free once its process is gone */
};

struct lane_event {
    char name[EVENT_NAME_BYTES];
    uint64_t method, total, shim, enabled, running, measured;
};

/* What one thread has measured. */
struct lane {
    /* The hooks use these two at every boundary. */
    _Atomic uint64_t seen; /* the watched words; spoil it to get the thread's attention */
    uint32_t current;      /* the node on top of the stack */

    uint32_t recording; /* as of `time` */
    uint64_t time;      /* of the last reading */
    uint64_t records;
    uint64_t shim_cpu, shim_waited;
    uint64_t waited[2];         /* in all, while recording or not */
    uint64_t off_wall, off_cpu; /* while recording was off */
    uint64_t cpu_origin;        /* time - waited - the thread's CPU clock */
    uint64_t start, every, measured_ns, unmeasured_ps;
    uint32_t flags; /* enum thread_flag */
    uint32_t toggled_on;
    uint32_t has_counted;               /* it has a NODE_COUNTED */
    uint32_t is_in_call;                /* at the last full reading, the top node was a library call */
    _Atomic uint32_t nodes, note_bytes; /* notes are THREAD fields, in a chain of their own */
    uint32_t events;
    struct lane_event event[MAX_EVENTS];

    /* What others read often, or write, is on cache lines of its own. */
    _Alignas(64) struct ring ring;
    _Atomic uint32_t state, attention;
    page_t next_lane;
    uint32_t is_private; /* it is not in shared memory, nor in the list */
    _Atomic page_t first_nodes, first_notes, first_counters;
    uint32_t pid, tid;
    uint64_t id, process, pid_namespace;
    struct pause_window window, earlier[MAX_EARLIER_WINDOWS]; /* those that it has slept through */
    _Atomic uint32_t earlier_count;
    _Atomic uint32_t exiting;            /* the last reading, or sign of life, was taken as it ended */
    uint64_t seen_alive, seen_alive_cpu; /* when another last saw it alive, and its CPU clock then */
    char name[16];
};
_Static_assert(sizeof(struct lane) <= PAGE_BYTES, "a lane is one page");

#endif
