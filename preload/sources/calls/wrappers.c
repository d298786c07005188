/* The boundaries around a library call. */
#include "boundary/chains.h"
#include "boundary/ladder.h"
#include "boundary/thunks.h"
#include "sources/calls/calls.h"

static OUT_OF_LINE void call_enter_slowly(const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    struct thread *thread = this_thread;
    uint64_t cycles = read_clock_if_wanted(thread);
    bool has_edge = thread->alive && !site->needs_reading && !is_thunk(ip);
    enter_by_edge_key(
        (uintptr_t)site, ip, cfa - CALL_DEPTH, 0,
        has_edge ? exact_chain_key(thread, (uintptr_t)site, ip, cfa, saved_fp(cfa), active_range(thread)) : 0,
        cycles);
}

static ALWAYS_INLINE void call_enter(const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    struct place at = current_place();
    uintptr_t key, sp = cfa - CALL_DEPTH;
    if (is_due(at) || unlikely(site->needs_reading) ||
        unlikely(!(key = chain_key(at.thread, (uintptr_t)site, ip, cfa, active_range(at.thread)))) ||
        !enter_predicted(at, key, (struct frame){.key = (uintptr_t)site, .sp = sp}))
        call_enter_slowly(site, ip, cfa);
}

static ALWAYS_INLINE void call_leave(uintptr_t cfa)
{
    if (!exit_fast(BY_LIBRARY_FRAME, cfa - CALL_DEPTH))
        exit_when_due(BY_LIBRARY_FRAME, cfa - CALL_DEPTH);
}

#ifdef __x86_64__
static ALWAYS_INLINE long call_target(long a, long b, long c, long d, long e, long f, const struct site *site)
{
    return ((long (*)(long, ...))site->target)(a, b, c, d, e, f);
}
#else
long call_target(long a, long b, long c, long d, long e, long f, const struct site *site);
#endif

/* A write to trace_marker is a boundary even where writes are not counted. */
static OUT_OF_LINE long call_writer(long a, long b, long c, long d, long e, const struct site *site,
                                    uintptr_t ip, uintptr_t cfa)
{
    if (!site->is_counted && !(this_thread->alive && is_marker_file(this_thread, (int)a)))
        return call_target(a, b, c, d, e, 0, site);
    call_enter(site, ip, cfa);
    long result = call_target(a, b, c, d, e, 0, site);
    struct thread *thread = boundary_begin(ON_RETURN, cfa);
    if (thread) {
        if (result > 0 && is_marker_file(thread, (int)a))
            markers_written(thread, (const void *)b, (size_t)result, site->traits & WRITES_VECTOR);
        intercepted_exit(thread, cfa);
        boundary_end(thread);
    }
    return result;
}

long call_wrapped(long a, long b, long c, long d, long e, long f, const struct site *site, uintptr_t ip)
{
    uintptr_t cfa = CALLER_SP() + WRAP_REGISTERS_FRAME;
    if (unlikely(site->traits & (WRITES | WRITES_VECTOR))) {
        long result = call_writer(a, b, c, d, e, site, ip, cfa);
        compiler_barrier(); /* no tail call: the call's frame address lies in ours */
        return result;
    }
    call_enter(site, ip, cfa);
    long result = call_target(a, b, c, d, e, f, site);
    call_leave(cfa);
    return result;
}

/* Returns the thunk to call the function from, or 0 to jump to it. */
uintptr_t call_any_enter(const struct site *site, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa)
{
    if (is_aside)
        return 0;
    if (site->traits & SEES_CALLER &&
        is_thunk(ip)) { /* a tail call: end the call around it, and step aside */
        arguments[SAVED_RETURN] = ip = thunk_origin(ip);
        thunk_returned(cfa);
    }
    const struct site *stand_in = site->escape ? on_escape(site->escape, arguments, ip, cfa) : NULL;
    if (stand_in)
        arguments[SAVED_SITE] = (uintptr_t)stand_in;
    if (!site->is_counted)
        return 0;
    uintptr_t thunk = thunk_for(ip);
    call_enter(site, ip, cfa);
    if (!thunk) { /* counted, but its cost goes to its caller */
        process.thunks_ran_out = true;
        thunk_returned(cfa);
    }
    return thunk;
}
