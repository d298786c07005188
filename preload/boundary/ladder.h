/*
 * The one way from the fast path to a full reading, for every source of boundaries. Each rung hands
 * on what it cannot finish:
 *
 *   fast         no reading is due, and the edge or frame is the one predicted
 *   unpredicted  no reading is due, and the edge is in the index
 *   when due     a quick reading, on the predicted edge or frame
 *   by edge key  either of those on any known edge, and then a full reading
 */
#ifndef PMCB_BOUNDARY_LADDER_H
#define PMCB_BOUNDARY_LADDER_H

#include "boundary/boundary.h"
#include "boundary/fast_path.h"

/* In place of a function's address, for exits that know only where their frame is. */
enum { BY_FRAME = 1, BY_PATCHED_FRAME, BY_LIBRARY_FRAME };

/* In place of the address after a hook, for a function that is hooked at run time. */
enum { FROM_STUB = 1 };

typedef void entry_rung(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip);
entry_rung enter_unpredicted, enter_when_due;

/* The clock is read first of all, so that a segment which ends here includes little of the shim. 0 if none
 * does. */
static ALWAYS_INLINE uint64_t read_clock_if_wanted(const struct thread *thread)
{
    return thread->due == DUE_SEGMENT_END ? clock_cycles() : 0;
}

/* The last rung. `key` names the edge, or is 0; `cycles` is from read_clock_if_wanted(). */
void enter_by_edge_key(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip, uintptr_t key,
                       uint64_t cycles);
void exit_when_due(uintptr_t function, uintptr_t sp);

static ALWAYS_INLINE bool enter_predicted(struct place at, uintptr_t key, struct frame frame)
{
    struct step_in step;
    if (!predict_edge(at.thread, at.top, key, frame.sp, &step))
        return false;
    follow_edge(at, step, frame);
    return true;
}

/* For a caller that no longer knows why the fast rung turned it down. */
static ALWAYS_INLINE void enter_by_next_rung(uintptr_t function, uintptr_t call_site, uintptr_t sp,
                                             uintptr_t ip)
{
    struct place at = current_place();
    bool was_due = at.thread->countdown < 0 || kernel_has_news(at.thread, at.lane);
    (was_due ? enter_when_due : enter_unpredicted)(function, call_site, sp, ip);
}

static ALWAYS_INLINE bool is_on_top(const struct frame *top, uintptr_t function, uintptr_t sp)
{
    return function <= BY_LIBRARY_FRAME ? top->sp == sp && !(top->key & KEY_FLAGS) : top->key == function;
}

static ALWAYS_INLINE bool exit_fast(uintptr_t function, uintptr_t sp)
{
    struct place at = current_place();
    if (is_due(at) || unlikely(!is_on_top(at.top, function, sp)))
        return false;
    pop_frame(at);
    return true;
}

static ALWAYS_INLINE void exit_by_frame(uintptr_t kind, uintptr_t sp)
{
    if (!exit_fast(kind, sp))
        exit_when_due(kind, sp);
}

#endif
