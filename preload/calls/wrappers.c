/* The boundaries around a library call. */
#include "calls/calls.h"
#include "hooks/boundary.h"
#include "hooks/lean_path.h"
#include "loader/chains.h"
#include "process/process.h"
#include <string.h>

/* A call's frame lies this far below its caller's stack pointer. */
enum { CALL_DEPTH = 16, THUNK_PROBES = 64 };

_Atomic uintptr_t thunk_origins[MAX_THUNKS];

uint32_t site_node(struct thread *thread, uint32_t parent, const struct site *site)
{
    size_t length = 0;
    while (((const volatile char *)site->name)[length]) /* strlen() would clobber vector arguments */
        length++;
    return tree_child(thread, parent,
                      &(struct target){.kind = NODE_CALL,
                                       .module = site->definer,
                                       .text = site->name,
                                       .text_hash = site->name_hash,
                                       .text_length = length,
                                       .rule = site->rule});
}

static ALWAYS_INLINE uintptr_t call_key(struct thread *thread, const struct site *site, uintptr_t ip,
                                        uintptr_t cfa)
{
    const struct stack *active = thread->stacks.active;
    return chain_key(thread, (uintptr_t)site, ip, cfa, (struct range){active->low, active->high});
}

static ALWAYS_INLINE struct frame frame_of(const struct site *site, uintptr_t cfa)
{
    return (struct frame){.key = (uintptr_t)site, .sp = cfa - CALL_DEPTH};
}

static void enter_call(struct thread *thread, const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    struct frame frame = frame_of(site, cfa);
    struct step_in step;
    if (is_thunk(ip)) { /* a tail call from a wrapped function: both end at one return */
        frame.key |= KEY_READ_AT_EXIT;
        frame.node = site_node(thread, thread->top->node, site);
        enter_node(thread, frame, 0);
        return;
    }
    uintptr_t key = call_key(thread, site, ip, cfa);
    if (key && find_edge(thread, thread->top, key, frame.sp, &step)) {
        enter_by_edge(thread, frame, step);
        return;
    }
    struct range stack = stack_locate(thread, cfa, false);
    if (stack_drop_below(thread, stack, cfa))
        stack_return_to_catcher(thread);
    frame.node = site_node(thread, chain_node(thread, ip, cfa, stack), site);
    enter_node(thread, frame, chain_key(thread, (uintptr_t)site, ip, cfa, stack));
}

static OUT_OF_LINE void call_entered(const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    struct thread *thread = boundary_begin_counted(ON_CALL, cfa);
    if (thread) {
        enter_call(thread, site, ip, cfa);
        boundary_end(thread);
    }
}

static OUT_OF_LINE void call_enter_slowly(const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    struct place at = current_place();
    uint64_t cycles = read_clock_if_wanted(at.thread);
    uintptr_t key =
        at.thread->alive && !site->needs_reading && !is_thunk(ip) ? call_key(at.thread, site, ip, cfa) : 0;
    struct frame frame = frame_of(site, cfa);
    struct step_in step;
    if (!key || !find_edge(at.thread, at.top, key, frame.sp, &step) ||
        !enter_lightly(at, step, frame, cycles))
        call_entered(site, ip, cfa);
}

static ALWAYS_INLINE void call_enter(const struct site *site, uintptr_t ip, uintptr_t cfa)
{
    struct place at = current_place();
    struct frame frame = frame_of(site, cfa);
    struct step_in step;
    uintptr_t key;
    if (is_due(at) || unlikely(site->needs_reading) ||
        unlikely(!(key = call_key(at.thread, site, ip, cfa))) ||
        !predict_edge(at.thread, at.top, key, frame.sp, &step))
        call_enter_slowly(site, ip, cfa);
    else
        follow_edge(at, step, frame);
}

/* What a write returned, for markers. */
struct written {
    const struct site *site;
    long fd, buffer, result;
};

static OUT_OF_LINE void call_exited(uintptr_t cfa, const struct written *written)
{
    struct thread *thread = boundary_begin_counted(ON_RETURN, cfa);
    if (!thread)
        return;
    if (written && written->result > 0 && is_marker_file(thread, (int)written->fd))
        markers_written(thread, (const void *)written->buffer, (size_t)written->result,
                        written->site->traits & WRITES_VECTOR);
    const struct stack *active = thread->stacks.active;
    bool is_on_top =
        thread->top->sp == cfa - CALL_DEPTH && range_has((struct range){active->low, active->high}, cfa);
    stack_drop_below(thread, is_on_top ? (struct range){0, cfa} : stack_locate(thread, cfa, false), cfa);
    boundary_end(thread);
}

static ALWAYS_INLINE bool is_plain_call(const struct frame *top, uintptr_t cfa)
{
    return top->sp == cfa - CALL_DEPTH && !(top->key & KEY_FLAGS);
}

static OUT_OF_LINE void call_leave_slowly(uintptr_t cfa)
{
    struct place at = current_place();
    uint64_t cycles = read_clock_if_wanted(at.thread);
    if (!at.thread->alive || !is_plain_call(at.top, cfa) || !exit_lightly(at, cycles))
        call_exited(cfa, NULL);
}

static ALWAYS_INLINE void call_leave(uintptr_t cfa)
{
    struct place at = current_place();
    if (is_due(at) || unlikely(!is_plain_call(at.top, cfa)))
        call_leave_slowly(cfa);
    else
        pop_frame(at);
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
    this_thread->countdown--;
    call_entered(site, ip, cfa);
    long result = call_target(a, b, c, d, e, 0, site);
    this_thread->countdown--;
    call_exited(cfa, &(struct written){site, a, b, result});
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

/* A thunk stands for one return address for ever. */
static uintptr_t thunk_for(uintptr_t ip)
{
    if (is_thunk(ip))
        return ip & -(uintptr_t)THUNK_BYTES;
    for (size_t probe = 0, first = hash_step(0, ip); probe < THUNK_PROBES; probe++) {
        size_t index = (first + probe) % MAX_THUNKS;
        uintptr_t origin = thunk_origins[index];
        if (origin == ip ||
            (!origin && (atomic_compare_exchange_strong(&thunk_origins[index], &origin, ip) || origin == ip)))
            return (uintptr_t)thunks + index * THUNK_BYTES;
    }
    return 0;
}

/* Returns the thunk to call the function from, or 0 to jump to it. */
uintptr_t call_any_enter(const struct site *site, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa)
{
    if (is_aside)
        return 0;
    if (site->escape)
        escape_before(site->escape, arguments, ip, cfa);
    if (!site->is_counted)
        return 0;
    uintptr_t thunk = thunk_for(ip);
    call_enter(site, ip, cfa);
    if (!thunk) { /* counted, but its cost goes to its caller */
        process.thunks_ran_out = true;
        call_exit(cfa);
    }
    return thunk;
}

void call_exit(uintptr_t cfa)
{
    call_leave(cfa);
}
