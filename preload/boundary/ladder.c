#include "boundary/ladder.h"
#include "measure/quick.h"

/* The same for the usual case, with no call to make the caller save registers. False if it is another. */
static ALWAYS_INLINE bool is_quick_by_cycles(const struct thread *thread, uint64_t *cycles)
{
    enum due due = thread->due;
    *cycles = 0;
    if (unlikely(due == DUE_FULL_READING || !clock_has_cycles))
        return false;
    if (due == DUE_SEGMENT_END && !(*cycles = read_cycle_clock()))
        __builtin_unreachable();
    return true;
}

/*
 * Makes the thread busy, if the reading that `cycles` was taken for is still due: a handler may have
 * come since. The rings are checked after the clock was read, so that no switch before that is missed.
 */
static ALWAYS_INLINE bool claim_quick_reading(struct place at, uintptr_t sp, uint64_t cycles)
{
    struct thread *thread = at.thread;
    if (unlikely(thread->busy))
        return false;
    thread->busy = sp;
    compiler_barrier();
    if (likely((cycles ? thread->due == DUE_SEGMENT_END : thread->due == DUE_PROBE) &&
               thread->countdown < 0 && !kernel_has_news(thread, at.lane)))
        return true;
    thread->busy = 0;
    return false;
}

/* Call this last, as it is then a jump. A function that is left out has its caller's node, and is no call. */
static ALWAYS_INLINE void take_quick_reading(struct thread *thread, uint64_t cycles, enum record_shape shape,
                                             uintptr_t key, uint32_t from, uint32_t to)
{
    if (!cycles)
        quick_begin_probe(thread);
    else if (is_skipped(thread, key, from, to))
        quick_end_segment(thread, cycles, RECORD_MOVE, from, to);
    else
        quick_end_segment(thread, cycles, shape, from, to);
}

static ALWAYS_INLINE bool enter_quickly(struct place at, struct step_in step, struct frame frame,
                                        uint64_t cycles)
{
    if (!claim_quick_reading(at, frame.sp, cycles))
        return false;
    follow_edge(at, step, frame);
    take_quick_reading(at.thread, cycles, RECORD_ENTER, frame.key, at.top->node, step.child);
    return true;
}

static ALWAYS_INLINE bool exit_quickly(struct place at, uint64_t cycles)
{
    if (!claim_quick_reading(at, at.top->sp, cycles))
        return false;
    uintptr_t key = at.top->key;
    uint32_t from = at.top->node;
    pop_frame(at);
    take_quick_reading(at.thread, cycles, RECORD_EXIT, key, from, at.top[-1].node);
    return true;
}

static ALWAYS_INLINE bool was_short_segment(struct thread *thread)
{
    uint64_t now = clock_now(&thread->clock);
    if (now - most(thread->meter.segment.last_boundary, thread->lane->time) > PROBE_CAP)
        return false;
    thread->meter.segment.last_boundary = now;
    return true;
}

static ALWAYS_INLINE bool needs_no_reading(struct place at)
{
    struct thread *thread = at.thread;
    if (kernel_has_news(thread, at.lane) || thread->busy)
        return false;
    return thread->countdown >= 0 || (thread->watching && thread->countdown >= thread->meter.segment.floor &&
                                      was_short_segment(thread));
}

/* These two finish the boundary, unless it needs a full reading. */
static ALWAYS_INLINE bool enter_lightly(struct place at, struct step_in step, struct frame frame,
                                        uint64_t cycles)
{
    if (!needs_no_reading(at))
        return enter_quickly(at, step, frame, cycles);
    follow_edge(at, step, frame);
    return true;
}

static ALWAYS_INLINE bool exit_lightly(struct place at, uint64_t cycles)
{
    if (!needs_no_reading(at))
        return exit_quickly(at, cycles);
    pop_frame(at);
    return true;
}

/* A late hook is not told its function, and is the first thing that runs in it. */
static ALWAYS_INLINE struct entry entry_of(uintptr_t function, uintptr_t call_site, uintptr_t sp,
                                           uintptr_t ip)
{
    return (struct entry){function, call_site, sp, ip, function == ip ? sp + sizeof sp : 0};
}

static OUT_OF_LINE void enter_fully(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip)
{
    uintptr_t depth = ip == FROM_STUB ? PATCHED_DEPTH : is_site(function) ? CALL_DEPTH : 0;
    struct entry entry = entry_of(function, call_site, sp, ip);
    entry.cfa = depth ? sp + depth : entry.cfa;
    struct thread *thread = boundary_begin_counted(depth ? ON_CALL : ON_ENTRY, sp + depth);
    if (thread) {
        (depth ? intercepted_enter : function_enter)(thread, &entry);
        boundary_end(thread);
    }
}

void enter_by_edge_key(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip, uintptr_t key,
                       uint64_t cycles)
{
    struct place at = current_place();
    struct step_in step;
    if (!key || !find_edge(at.thread, at.top, key, sp, &step) ||
        !enter_lightly(at, step, frame_of((struct entry){function, call_site, sp, ip, 0}), cycles))
        enter_fully(function, call_site, sp, ip);
}

static OUT_OF_LINE void enter_slowly(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip,
                                     uint64_t cycles)
{
    struct place at = current_place();
    struct entry entry = entry_of(function, call_site, sp, ip);
    cycles = cycles ?: read_clock_if_wanted(at.thread);
    enter_by_edge_key(function, call_site, sp, ip,
                      at.thread->alive ? function_edge_key(at.thread, &entry) : 0, cycles);
}

void enter_when_due(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip)
{
    struct place at = current_place();
    struct step_in step;
    uint64_t cycles;
    if (!is_quick_by_cycles(at.thread, &cycles) || !predict_edge(at.thread, at.top, function, sp, &step) ||
        !enter_quickly(at, step, frame_of((struct entry){function, call_site, sp, ip, 0}), cycles))
        enter_slowly(function, call_site, sp, ip, cycles);
}

void enter_unpredicted(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip)
{
    struct place at = current_place();
    struct step_in step;
    if (look_up_edge(at.thread, at.top, function, sp, &step))
        follow_edge(at, step, frame_of((struct entry){function, call_site, sp, ip, 0}));
    else
        enter_slowly(function, call_site, sp, ip, 0);
}

static OUT_OF_LINE void exit_slowly(uintptr_t function, uintptr_t sp, uint64_t cycles)
{
    struct place at = current_place();
    cycles = cycles ?: read_clock_if_wanted(at.thread);
    if (at.thread->alive && is_on_top(at.top, function, sp) && exit_lightly(at, cycles))
        return;
    bool is_call = function == BY_LIBRARY_FRAME || function == BY_PATCHED_FRAME;
    sp += !is_call ? 0 : function == BY_LIBRARY_FRAME ? CALL_DEPTH : PATCHED_DEPTH;
    struct thread *thread = boundary_begin_counted(is_call ? ON_RETURN : ON_EXIT, sp);
    if (!thread)
        return;
    if (is_call)
        intercepted_exit(thread, sp);
    else
        function_exit(thread, function == BY_FRAME ? 0 : function, sp);
    boundary_end(thread);
}

void exit_when_due(uintptr_t function, uintptr_t sp)
{
    struct place at = current_place();
    uint64_t cycles;
    if (!is_quick_by_cycles(at.thread, &cycles) ||
        !(likely(at.top->key == function) || is_on_top(at.top, function, sp)) || !exit_quickly(at, cycles))
        exit_slowly(function, sp, cycles);
}
