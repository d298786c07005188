/* The boundaries around a library call. */
#include "boundary/chains.h"
#include "boundary/ladder.h"
#include "boundary/tail_calls.h"
#include "boundary/thunks.h"
#include "sources/calls/bytes.h"
#include "sources/calls/calls.h"
#include "sources/calls/holders.h"
#include "sources/calls/locks.h"
#include "sources/calls/subjects.h"

static OUT_OF_LINE void call_enter_slowly(const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    struct thread *thread = this_thread;
    uint64_t cycles = read_clock_if_wanted(thread);
    uintptr_t callee = (uintptr_t)site, key = 0;
    if (thread->alive && !site->needs_reading)
        key = is_thunk(ip) ? tail_edge_key(thread->top, callee, cfa)
                           : exact_chain_key(thread, callee, ip, cfa, saved_fp(cfa), active_range(thread));
    enter_by_edge_key(callee, ip, cfa - CALL_DEPTH, 0, key, cycles);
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
    exit_by_frame(BY_LIBRARY_FRAME, cfa - CALL_DEPTH);
}

#ifdef __x86_64__
static ALWAYS_INLINE long call_target(long a, long b, long c, long d, long e, long f, const struct site *site)
{
    return ((long (*)(long, ...))site->target)(a, b, c, d, e, f);
}
#else
long call_target(long a, long b, long c, long d, long e, long f, const struct site *site);
#endif

/* Says what the call on top of the stack may wait for. A signal handler's own calls undo that. */
static void await(struct awaited awaited)
{
    struct thread *thread = this_thread;
    awaited.node = thread->top->node;
    if (thread->alive)
        thread->waiting.awaited = awaited;
}

static ALWAYS_INLINE void note_taking(struct thread *thread, uintptr_t lock)
{
    if (thread->alive)
        *taken_lock(thread, lock) = (struct taken_lock){lock, thread->top->node};
}

static void note_release(uintptr_t lock, uintptr_t ip, uintptr_t cfa)
{
    struct thread *thread = this_thread;
    if (!thread->alive || thread->busy)
        return;
    struct range stack = active_range(thread);
    holders_note_release(thread, lock,
                         range_has(stack, cfa) ? remembered_chain_node(thread, 0, ip, cfa, stack) : ROOT);
}

static void leave_writer(const long arguments[], long result, const struct site *site, uintptr_t cfa)
{
    struct thread *thread = boundary_begin(ON_RETURN, cfa);
    if (!thread)
        return;
    if (result > 0 && is_marker_file(thread, (int)arguments[0]))
        markers_written(thread, (const void *)arguments[1], (size_t)result, site->traits & WRITES_VECTOR);
    intercepted_exit(thread, cfa);
    boundary_end(thread);
}

static bool has_holder(enum call_subject subject)
{
    return subject <= WRITE_LOCK || subject == TIMED_LOCK;
}

/* Between the boundaries of a call with a subject. Its waits are read at the second. */
static long call_and_await(const long in[CALL_ARGUMENTS], const struct site *site)
{
    struct awaited awaited = subject_before(site->subject, in);
    uint64_t since =
        has_holder(site->subject) && this_thread->alive ? holders_begin_wait(this_thread, awaited.which) : 0;
    await(awaited);
    if (since)
        note_taking(this_thread, awaited.which);
    long result = call_target(in[0], in[1], in[2], in[3], in[4], in[5], site);
    if (since)
        awaited.holder = holders_end_wait(this_thread, awaited.which, since, (int)result == 0);
    await(subject_after(site->subject, in, result, awaited));
    return result;
}

/* For calls whose arguments matter. A write to trace_marker is a boundary even where writes are not counted.
 */
static OUT_OF_LINE long call_closely(const long in[CALL_ARGUMENTS], const struct site *site, uintptr_t ip,
                                     uintptr_t cfa)
{
    bool is_writer = site->traits & (WRITES | WRITES_VECTOR);
    if (site->subject == CONDITION && lock_has_waiters((uintptr_t)in[1]))
        note_release((uintptr_t)in[1], ip, cfa);
    if (!site->is_counted && !(is_writer && this_thread->alive && is_marker_file(this_thread, (int)in[0])))
        return call_target(in[0], in[1], in[2], in[3], in[4], in[5], site);
    call_enter(site, ip, cfa);
    if (site->bytes)
        bytes_before(site, in);
    long result = site->subject ? call_and_await(in, site)
                                : call_target(in[0], in[1], in[2], in[3], in[4], in[5], site);
    if (site->bytes)
        bytes_after(site, in, result);
    if (is_writer)
        leave_writer(in, result, site, cfa);
    else
        call_leave(cfa);
    await((struct awaited){0});
    return result;
}

static OUT_OF_LINE long wait_for_lock(long lock, const struct site *site, uintptr_t cfa)
{
    long result = call_and_await((const long[CALL_ARGUMENTS]){lock}, site);
    call_leave(cfa);
    await((struct awaited){0});
    return result;
}

static ALWAYS_INLINE long take_lock(long lock, const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    call_enter(site, ip, cfa);
    enum lock_state state = lock_try(site->subject, (void *)lock);
    if (unlikely(state == LOCK_IS_HELD))
        return wait_for_lock(lock, site, cfa);
    note_taking(this_thread, (uintptr_t)lock);
    long result = state == LOCK_IS_FREE ? call_target(lock, 0, 0, 0, 0, 0, site) : 0;
    call_leave(cfa);
    if (site->entry == wrap_lock && this_thread->alive)
        locks_weigh(this_thread, site);
    return result;
}

static ALWAYS_INLINE long release_lock(long lock, const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    if (unlikely(lock_has_waiters((uintptr_t)lock)))
        note_release((uintptr_t)lock, ip, cfa);
    if (!site->is_counted)
        return call_target(lock, 0, 0, 0, 0, 0, site);
    call_enter(site, ip, cfa);
    long result = call_target(lock, 0, 0, 0, 0, 0, site);
    call_leave(cfa);
    return result;
}

long call_wrapped(long a, long b, long c, long d, long e, long f, const struct site *site, uintptr_t ip)
{
    uintptr_t cfa = CALLER_SP() + WRAP_REGISTERS_FRAME;
    long result;
    if (site->traits & TRIED_FIRST) {
        result = take_lock(a, site, ip, cfa);
    } else if (site->subject == RELEASE) {
        result = release_lock(a, site, ip, cfa);
    } else if (site->subject || site->bytes) {
        result = call_closely((const long[]){a, b, c, d, e, f}, site, ip, cfa);
    } else {
        call_enter(site, ip, cfa);
        result = call_target(a, b, c, d, e, f, site);
        call_leave(cfa);
    }
    compiler_barrier(); /* no tail call: the call's frame address lies in ours */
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
    uintptr_t thunk = thunk_for(ip, (uintptr_t)site);
    call_enter(site, ip, cfa);
    if (site->bytes)
        bytes_before(site, (const long *)arguments);
    if (!thunk) { /* counted, but its cost goes to its caller */
        process.thunks_ran_out = true;
        thunk_returned(cfa);
    }
    return thunk;
}
