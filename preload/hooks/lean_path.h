/* A boundary that the fast path turned down, but that needs no more than the clock. */
#ifndef PMCB_LEAN_PATH_H
#define PMCB_LEAN_PATH_H

#include "hooks/fast_path.h"
#include "measure/lean.h"

/* The clock is read first of all, so that a segment which ends here includes little of the shim. 0 if none
 * does. */
static ALWAYS_INLINE uint64_t read_clock_if_wanted(const struct thread *thread)
{
    return thread->due == DUE_SEGMENT_END ? clock_cycles() : 0;
}

/* The same for the usual case, with no call to make the caller save registers. False if it is another. */
static ALWAYS_INLINE bool is_lean_by_cycles(const struct thread *thread, uint64_t *cycles)
{
    enum due due = thread->due;
    *cycles = 0;
    if (unlikely(due == DUE_FULL_READING || !clock_has_cycles))
        return false;
    if (due == DUE_SEGMENT_END)
        *cycles = read_cycle_clock();
    return true;
}

/*
 * Makes the thread busy, if the reading that `cycles` was taken for is still due: a handler may have
 * come since. The rings are checked after the clock was read, so that no switch before that is missed.
 */
static ALWAYS_INLINE bool claim_lean_reading(struct place at, uintptr_t sp, uint64_t cycles)
{
    struct thread *thread = at.thread;
    if (unlikely(thread->busy))
        return false;
    thread->busy = sp;
    compiler_barrier();
    if (likely(thread->due == (cycles ? DUE_SEGMENT_END : DUE_PROBE) && thread->countdown < 0 &&
               !kernel_has_news(thread, at.lane)))
        return true;
    thread->busy = 0;
    return false;
}

/* Call this last, as it is then a jump. A function that is left out has its caller's node, and is no call. */
static ALWAYS_INLINE void take_lean_reading(struct thread *thread, uint64_t cycles, enum record_shape shape,
                                            uintptr_t key, uint32_t from, uint32_t to)
{
    if (!cycles)
        lean_begin_probe(thread);
    else if (is_skipped(thread, key, from, to))
        lean_end_segment(thread, cycles, RECORD_MOVE, from, to);
    else
        lean_end_segment(thread, cycles, shape, from, to);
}

static ALWAYS_INLINE bool enter_leanly(struct place at, struct step_in step, struct frame frame,
                                       uint64_t cycles)
{
    if (!claim_lean_reading(at, frame.sp, cycles))
        return false;
    follow_edge(at, step, frame);
    take_lean_reading(at.thread, cycles, RECORD_ENTER, frame.key, at.top->node, step.child);
    return true;
}

static ALWAYS_INLINE bool exit_leanly(struct place at, uint64_t cycles)
{
    if (!claim_lean_reading(at, at.top->sp, cycles))
        return false;
    uintptr_t key = at.top->key;
    uint32_t from = at.top->node;
    pop_frame(at);
    take_lean_reading(at.thread, cycles, RECORD_EXIT, key, from, at.top[-1].node);
    return true;
}

static ALWAYS_INLINE bool was_short_segment(struct thread *thread)
{
    uint64_t now = clock_now(&thread->meter.clock);
    if (now - most(thread->meter.last_boundary, thread->lane->time) > PROBE_CAP)
        return false;
    thread->meter.last_boundary = now;
    return true;
}

static ALWAYS_INLINE bool needs_no_reading(struct place at)
{
    struct thread *thread = at.thread;
    if (kernel_has_news(thread, at.lane) || thread->busy)
        return false;
    return thread->countdown >= 0 ||
           (thread->watching && thread->countdown >= thread->meter.floor && was_short_segment(thread));
}

/* These two finish the boundary, unless it needs a full reading. */
static ALWAYS_INLINE bool enter_lightly(struct place at, struct step_in step, struct frame frame,
                                        uint64_t cycles)
{
    if (!needs_no_reading(at))
        return enter_leanly(at, step, frame, cycles);
    follow_edge(at, step, frame);
    return true;
}

static ALWAYS_INLINE bool exit_lightly(struct place at, uint64_t cycles)
{
    if (!needs_no_reading(at))
        return exit_leanly(at, cycles);
    pop_frame(at);
    return true;
}

#endif
