/* The steps of a boundary that takes no reading (ladder.h). */
#ifndef PMCB_FAST_PATH_H
#define PMCB_FAST_PATH_H

#include "state/thread.h"

/* Compilers give a volatile or atomic load an instruction of its own; these three need only be fresh. */
static ALWAYS_INLINE uint64_t word_at(const volatile void *address)
{
    return *(const uint64_t __attribute__((may_alias)) *)address;
}

/* The rings' heads move whenever the kernel notes a tick, a context switch or a page fault. */
static ALWAYS_INLINE bool kernel_has_news(const struct thread *thread, const struct lane *lane)
{
    return word_at(&fault_ring(thread)->data_head) + word_at(&tick_ring(thread)->data_head) !=
           word_at(&lane->seen);
}

/* Where a hook stands. A signal handler leaves it all as it was. */
struct place {
    struct thread *thread;
    struct lane *lane;
    struct frame *top;
};

static ALWAYS_INLINE struct place current_place(void)
{
    struct thread *thread = this_thread;
    return (struct place){thread, thread->lane, thread->top};
}

/* The countdown comes first: in a forked child it is zero, and the rings are gone. */
static ALWAYS_INLINE bool is_due(struct place at)
{
    return unlikely(--at.thread->countdown < 0) || unlikely(kernel_has_news(at.thread, at.lane));
}

/* A handler may make the arrays grow at any moment, so an offset is always read before its array. */
static ALWAYS_INLINE bool try_edge(const uint8_t *edges, uint32_t offset, const struct frame *top,
                                   uintptr_t key, uintptr_t sp, struct step_in *step)
{
    const struct edge *edge = (const struct edge *)(edges + offset);
    if (unlikely(edge->key != key) || unlikely(edge->distance != edge_distance(top->sp, sp)) ||
        unlikely(top[1].sp == NO_ROOM))
        return false;
    *step = (struct step_in){edge->calls, offset, edge->child};
    return true;
}

static ALWAYS_INLINE bool predict_edge(const struct thread *thread, const struct frame *top, uintptr_t key,
                                       uintptr_t sp, struct step_in *step)
{
    uint32_t link = top->link;
    compiler_barrier();
    uint8_t *edges = thread->edges.in_use;
    return try_edge(edges, *edge_guess(edges, link), top, key, sp, step);
}

/* Corrects the guess, too. */
static ALWAYS_INLINE bool look_up_edge(const struct thread *thread, const struct frame *top, uintptr_t key,
                                       uintptr_t sp, struct step_in *step)
{
    uint32_t mask = thread->edges.index_mask, link = top->link;
    compiler_barrier();
    const struct edge_entry *index = thread->edges.index;
    for (uint32_t slot = edge_hash(top->node, key, edge_distance(top->sp, sp));; slot++) {
        struct edge_entry entry = index[slot & mask];
        compiler_barrier();
        uint8_t *edges = thread->edges.in_use;
        if (unlikely(!entry.edge))
            return false;
        if (likely(entry.parent == top->node) && try_edge(edges, entry.edge, top, key, sp, step)) {
            if (likely(link))
                *edge_guess(edges, link) = entry.edge;
            return true;
        }
    }
}

static ALWAYS_INLINE bool find_edge(const struct thread *thread, const struct frame *top, uintptr_t key,
                                    uintptr_t sp, struct step_in *step)
{
    return predict_edge(thread, top, key, sp, step) || look_up_edge(thread, top, key, sp, step);
}

static ALWAYS_INLINE void write_frame(struct frame *slot, struct frame frame)
{
    slot->sp = frame.sp;
    compiler_barrier();
    slot->key = frame.key;
    slot->node = frame.node;
    slot->link = frame.link;
    slot->call_site = frame.call_site;
    slot->entry = frame.entry;
    compiler_barrier();
}

static ALWAYS_INLINE void push_frame(struct place at, struct frame frame)
{
    struct frame *slot = at.top + 1;
    write_frame(slot, frame);
    at.thread->top = slot;
    at.lane->current = frame.node;
    compiler_barrier();
    /* A handler that ran before `top` moved used the same slot, and left its own `sp` there. */
    if (unlikely(slot->sp != frame.sp))
        write_frame(slot, frame);
}

static ALWAYS_INLINE void follow_edge(struct place at, struct step_in step, struct frame frame)
{
    ++*step.calls;
    at.top->link = link_after(step.edge);
    frame.link = link_into(step.edge);
    frame.node = step.child;
    push_frame(at, frame);
}

static ALWAYS_INLINE void pop_frame(struct place at)
{
    at.thread->top = at.top - 1;
    at.lane->current = at.top[-1].node;
}

#endif
