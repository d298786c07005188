/*
 * All that the shim keeps for one thread. Only that thread uses it, but a signal handler may enter
 * the shim between any two of its instructions, and may never come back. So code runs in one of
 * three ways:
 *
 *   fast   hooks that take no reading; safe to interrupt anywhere (boundary/fast_path.h)
 *   busy   a boundary that takes a reading; a handler's boundaries are then counted but not read
 *   aside  on a stack of our own with signals blocked; may allocate, lock and call libc (aside.h)
 */
#ifndef PMCB_THREAD_H
#define PMCB_THREAD_H

#include "base/arch.h"
#include "state/awaited.h"
#include "state/control.h"
#include "state/counters.h"
#include "state/meter.h"
#include "state/stack.h"
#include "state/tiers.h"
#include "state/tree.h"

struct thread {
    union {
        struct {
            uint8_t apart[256]; /* so that no two hot words are 4 KiB apart and seem to alias */
            struct frame *top;
            struct lane *lane;
            struct edges edges;
            struct tiers tiers;

            uintptr_t busy;  /* the stack address of the boundary that is taking a reading, or 0 */
            uint32_t nested; /* boundaries under way in handlers that interrupted it */
            struct clock clock;
            struct timeline timeline;
            struct meter meter;
            struct counters counters;
            struct tree tree;
            struct stacks stacks;
            struct control control;
            struct waiting waiting;

            const struct frame *written_at; /* its top frame when it wrote the process out, if it has */
            struct retired *retired;
            uint32_t module_generation;
            _Atomic uint32_t use; /* enum thread_use */
            uint32_t tid, serial; /* numbered from 1; kept by the next thread to use this */
            struct thread *next;
        };
        uint8_t own_pages[THREAD_OWN_BYTES];
    };

    /* Reads as zeros in a forked child, which sends its first boundary down the slow path. */
    union {
        struct {
            uint8_t wiped_apart[192];
            int64_t countdown; /* of boundaries until the next reading */
            enum due due;
            bool watching; /* there are no ticks, so every boundary looks at the clock */
            bool alive;
        };
        uint8_t wiped_page[LARGEST_PAGE];
    };
    /* The two perf rings are mapped after this, so that hooks find them without a pointer. */
};
_Static_assert(sizeof(struct thread) == THREAD_FAULT_RING, "the thread's own fields outgrew their pages");

enum thread_use { THREAD_UNUSED, THREAD_IN_USE, THREAD_EXITING, THREAD_CHANGING };

static inline counter_page *fault_ring(const struct thread *thread)
{
    return (counter_page *)((const uint8_t *)thread + THREAD_FAULT_RING);
}

static inline counter_page *tick_ring(const struct thread *thread)
{
    return (counter_page *)((const uint8_t *)thread + THREAD_TICK_RING);
}

static ALWAYS_INLINE struct range active_range(const struct thread *thread)
{
    return (struct range){thread->stacks.active->low, thread->stacks.active->high};
}

/* A function that is left out has its caller's node, as one that calls itself has, but is no call. */
static inline bool is_skipped(const struct thread *thread, uintptr_t key, uint32_t node, uint32_t caller)
{
    return unlikely(node == caller) && thread->tree.branches[node].key != (key & ~KEY_FLAGS);
}

/* The calling thread's state, set up if this is its first use. NULL if it is not being profiled.
 * Any boundary may be the first, so this is the one call into a higher layer (life/thread.c). */
struct thread *thread_attach(size_t stack_size);

static inline struct thread *thread_get(void)
{
    struct thread *thread = this_thread;
    return likely(thread->alive) ? thread : thread_attach(0);
}

/* Visits the threads of this process that have a lane. */
struct thread *thread_next(const struct thread *previous);

extern struct thread *_Atomic all_threads;

#define FOR_EACH_THREAD(thread) for ((thread) = NULL; ((thread) = thread_next(thread));)

/* Frees a block when the thread ends, since a hook that a handler interrupted may still be reading it. */
void retire(struct thread *thread, void *block, size_t size);
void free_retired(struct thread *thread);

#endif
