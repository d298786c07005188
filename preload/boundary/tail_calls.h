/*
 * A call that ends in a jump lasts until the function that it jumps to returns. So the frames of a row of
 * tail calls all end at one CFA, and the later ones find a thunk for a return address.
 */
#ifndef PMCB_BOUNDARY_TAIL_CALLS_H
#define PMCB_BOUNDARY_TAIL_CALLS_H

#include "boundary/boundary.h"
#include "boundary/thunks.h"

/* A tail call to a function of its own row closes a circle, and takes the place of this many calls. */
static ALWAYS_INLINE size_t circle_length(const struct frame *top, uintptr_t function, uintptr_t cfa)
{
    for (const struct frame *frame = top; ends_at(frame, cfa); frame--)
        if ((frame->key & ~KEY_FLAGS) == function)
            return (size_t)(top - frame) + 1;
    return 0;
}

/* No other call finds a tail call's edge, not even past a frame that was left behind. */
#define TAIL_EDGE_KEY(function) (~(function))

/* 0 if the call can have no edge. */
static ALWAYS_INLINE uintptr_t tail_edge_key(const struct frame *top, uintptr_t function, uintptr_t cfa)
{
    return ends_at(top, cfa) && !circle_length(top, function, cfa) ? TAIL_EDGE_KEY(function) : 0;
}

/*
 * gcc's late exit hook runs before the jump, when the return address is still the real one. It puts a thunk
 * there, and moves the frame up to just below its CFA. A callee with such hooks will see the return itself,
 * so it puts the real address back.
 */
void late_jump(uintptr_t sp);

/* Is this the frame of a function that had its return address at `sp`, and whose late hook saw it jump? */
static ALWAYS_INLINE bool has_jumped(const struct frame *frame, uintptr_t sp)
{
    return frame->sp == sp + sizeof sp - JUMPED_DEPTH;
}

/* After the exit of a function with late hooks. */
static ALWAYS_INLINE void end_tail_callers(uintptr_t sp)
{
    if (this_thread->alive && has_jumped(this_thread->top, sp))
        thunk_returned(sp + sizeof sp);
}

/* For a late entry hook that has counted down. False, with nothing done, if this is no tail call. */
bool late_enter_by_jump(uintptr_t ip, uintptr_t sp);

#endif
