/*
 * What a boundary does when it is not read, and the lean reading, which needs only the clock.
 * Everything else is behind boundary.h.
 */
#ifndef PMCB_FAST_PATH_H
#define PMCB_FAST_PATH_H

#include "measure/timeline.h"
#include "process/process.h"
#include "thread.h"

static ALWAYS_INLINE bool kernel_has_news(const struct thread *thread)
{
    return watched_words(thread) != atomic_load_explicit(&thread->lane->seen, memory_order_relaxed);
}

/* The countdown comes first: in a forked child it is zero, and the rings are gone. */
static ALWAYS_INLINE bool is_due(struct thread *thread)
{
    return unlikely(--thread->countdown < 0) || unlikely(kernel_has_news(thread));
}

/* `way` is 0 or 1. A signal handler may replace the edge, so its key is compared after it is copied. */
static ALWAYS_INLINE bool find_edge(const struct thread *thread, const struct frame *top, uintptr_t key,
                                    uintptr_t sp, unsigned way, struct edge *found)
{
    uint64_t from = edge_origin(top->node, top->sp - sp), offset = edge_offset(key, from) & thread->edge_mask;
    compiler_barrier(); /* a table that grows meanwhile is still large enough for the old mask */
    const struct edge *edge =
        (const struct edge *)((const uint8_t *)thread->edges + (offset ^ way * sizeof *edge));
    found->calls = edge->calls;
    found->step = edge->step;
    compiler_barrier();
    return likely(edge->key == key) && likely(edge->from == from) && likely(top[1].sp != NO_ROOM);
}

static ALWAYS_INLINE bool find_either_edge(const struct thread *thread, const struct frame *top,
                                           uintptr_t key, uintptr_t sp, struct edge *found)
{
    return find_edge(thread, top, key, sp, 0, found) || find_edge(thread, top, key, sp, 1, found);
}

/* A handler that runs before `top` moves uses the same slot, and leaves its own `sp` there. */
static ALWAYS_INLINE void push_frame(struct thread *thread, struct frame *slot, struct frame frame)
{
    do {
        slot->sp = frame.sp;
        compiler_barrier();
        slot->key = frame.key;
        slot->step = frame.step;
        slot->call_site = frame.call_site;
        slot->entry = frame.entry;
        compiler_barrier();
        thread->top = slot;
        compiler_barrier();
    } while (unlikely(slot->sp != frame.sp));
    thread->lane->current = frame.node;
}

static ALWAYS_INLINE void follow_edge(struct thread *thread, struct frame *top, const struct edge *edge,
                                      struct frame frame)
{
    ++*edge->calls;
    frame.step = edge->step;
    push_frame(thread, top + 1, frame);
}

static ALWAYS_INLINE void pop_frame(struct thread *thread, struct frame *top)
{
    thread->top = top - 1;
    thread->lane->current = top[-1].node;
}

/* For a boundary that the inline path turned down: it may still need no reading. */
static ALWAYS_INLINE bool needs_no_reading(struct thread *thread)
{
    if (thread->countdown >= 0)
        return !kernel_has_news(thread);
    if (!thread->watching || thread->countdown < thread->meter.floor || kernel_has_news(thread))
        return false;
    uint64_t now = clock_now(&thread->meter.clock);
    if (now - most(thread->meter.last_boundary, thread->lane->time) > PROBE_CAP)
        return false;
    thread->meter.last_boundary = now;
    return true;
}

static ALWAYS_INLINE bool may_be_lean(const struct thread *thread)
{
    return thread->lean && thread->countdown < 0 && !thread->busy;
}

/* The clock is read before the rings, so that a switch which it includes cannot be missed. */
static ALWAYS_INLINE bool lean_begin(struct thread *thread, uintptr_t sp, uint64_t *now)
{
    const struct timeline *timeline = &thread->meter.timeline;
    thread->busy = sp;
    compiler_barrier();
    *now = most(clock_now(&thread->meter.clock), thread->lane->time);
    compiler_barrier();
    if (likely(!kernel_has_news(thread) && timeline->next + LEAN_RECORD_BYTES <= timeline->end))
        return true;
    thread->busy = 0;
    return false;
}

/* Closes the segment of node `from`; `to` is on top now. */
static ALWAYS_INLINE void lean_end(struct thread *thread, uint64_t now, enum record_shape shape,
                                   uint32_t from, uint32_t to)
{
    const struct overheads *overheads = &process.overheads;
    struct meter *meter = &thread->meter;
    struct lane *lane = thread->lane;
    uint64_t elapsed = now - lane->time, unobserved = (uint64_t)meter->armed, gap = 0;
    uint64_t shim =
        least(elapsed, overheads->lean + (unobserved * overheads->unmeasured.time >> UNMEASURED_SHIFT));
    struct estimate *cpu = thread->tree.branches[from < thread->tree.count ? from : ROOT].node->columns;
    if (meter->weight == EXACT) {
        cpu->sum += from ? (int64_t)(elapsed - shim) : 0;
    } else if (meter->weight == UNREAD) {
        meter->weight = overheads->every;
        meter->armed = 0;
        meter->boundaries += unobserved + 2;
        shape = RECORD_MOVE;
    } else {
        uint64_t own = from ? least(elapsed - shim, PROBE_CAP) : 0;
        estimate_add(cpu, (int64_t)(own * meter->weight),
                     (unsigned __int128)(own * own) * overheads->variance_factor);
        if ((gap = meter_draw_gap(meter, overheads))) {
            meter->weight = UNREAD;
            meter->armed = (int64_t)gap - 1;
        }
    }
    if (unlikely(!meter->was_lean)) {
        timeline_put_shim_time(thread, meter->bracket + shim);
        meter->bracket = 0;
        meter->was_lean = true;
    }
    timeline_put_boundary(thread, shape, to, now, unobserved);
    lane->time = now;
    lane->shim_cpu += shim;
    thread->countdown = meter->armed;
    compiler_barrier();
    thread->busy = 0;
}

/* These two finish a boundary that was due, if it needs no full reading. */
static ALWAYS_INLINE bool enter_lightly(struct thread *thread, struct frame *top, const struct edge *edge,
                                        struct frame frame)
{
    uint64_t now;
    if (may_be_lean(thread)) {
        if (!lean_begin(thread, frame.sp, &now))
            return false;
        follow_edge(thread, top, edge, frame);
        lean_end(thread, now, edge->is_skipped ? RECORD_MOVE : RECORD_ENTER, top->node, edge->child);
        return true;
    }
    if (!needs_no_reading(thread))
        return false;
    follow_edge(thread, top, edge, frame);
    return true;
}

static ALWAYS_INLINE bool exit_lightly(struct thread *thread, struct frame *top)
{
    uint64_t now;
    if (may_be_lean(thread)) {
        struct frame left = *top;
        if (!lean_begin(thread, left.sp, &now))
            return false;
        pop_frame(thread, top);
        lean_end(thread, now, left.is_skipped ? RECORD_MOVE : RECORD_EXIT, left.node, top[-1].node);
        return true;
    }
    if (!needs_no_reading(thread))
        return false;
    pop_frame(thread, top);
    return true;
}

#endif
