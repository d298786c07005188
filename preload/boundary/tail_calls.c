#include "boundary/tail_calls.h"
#include "boundary/ladder.h"
#include "boundary/thunks.h"
#include "state/process.h"

#ifdef __x86_64__
/* Frames that were jumped out of may lie on top, or those of another stack. */
static OUT_OF_LINE struct thread *bring_to_top(uintptr_t sp)
{
    struct thread *thread = boundary_begin(ON_EXIT, sp);
    if (!thread)
        return NULL;
    stack_drop_below(thread, stack_locate(thread, sp, false), sp);
    boundary_end(thread);
    return thread->top->sp == sp ? thread : NULL;
}

void late_jump(uintptr_t sp)
{
    uintptr_t *return_address = (uintptr_t *)sp;
    struct thread *thread = this_thread;
    if (is_thunk(*return_address))
        return;
    if ((!thread->alive || thread->top->sp != sp) && !(thread = bring_to_top(sp)))
        return;
    uintptr_t function = thread->top->key & ~KEY_FLAGS;
    uintptr_t thunk = has_shadow_stack() ? 0 : thunk_if_safe(thread, *return_address, function);
    if (!thunk) {
        if (!process.has_cut_tail_calls) /* a store would have threads fight over a hot cache line */
            process.has_cut_tail_calls = true;
        exit_by_frame(BY_FRAME, sp);
        end_tail_callers(sp);
        return;
    }
    *return_address = thunk + THUNK_CALL_BYTES;
    compiler_barrier();
    thread->top->sp = sp + sizeof sp - JUMPED_DEPTH;
}
#endif

/* The boundary has been counted down for the entry, which comes after these exits. */
static OUT_OF_LINE void close_circle(struct thread *thread, size_t length, uintptr_t sp)
{
    thread->countdown++;
    for (; length && function_ends_at(thread->top, sp + sizeof sp); length--) {
        thread->top->sp = sp;
        exit_by_frame(BY_FRAME, sp);
    }
    thread->countdown--;
}

bool late_enter_by_jump(uintptr_t ip, uintptr_t sp)
{
    uintptr_t *return_address = (uintptr_t *)sp, thunk = *return_address, cfa = sp + sizeof sp;
    struct thread *thread = this_thread;
    if (!is_thunk(thunk) || !thread->alive || !function_ends_at(thread->top, cfa))
        return false;
    if (has_jumped(thread->top, sp))
        *return_address = thunk_origin(thunk);
    size_t length = circle_length(thread->top, ip, cfa);
    if (unlikely(length))
        close_circle(thread, length, sp);
    if (length && !ends_at(thread->top, cfa))
        enter_by_next_rung(ip, *return_address, sp, ip);
    else
        enter_by_edge_key(ip, thunk, sp, ip, TAIL_EDGE_KEY(ip), read_clock_if_wanted(thread));
    return true;
}
