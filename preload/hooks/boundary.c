#include "hooks/boundary.h"
#include "hooks/fast_path.h"
#include "loader/modules.h"
#include <signal.h>

static void abandon_reading(struct thread *thread)
{
    thread->busy = thread->nested = 0;
    timeline_break(thread); /* a record may be half written */
}

/* A handler runs below what it interrupted, unless one of the two is on the alternate stack. */
static bool has_left_reading(const struct thread *thread, uintptr_t sp)
{
    stack_t given = {0};
    SYS(sigaltstack, NULL, &given);
    struct range alternate = {(uintptr_t)given.ss_sp, (uintptr_t)given.ss_sp + given.ss_size};
    bool was_there = range_has(alternate, thread->busy), is_there = range_has(alternate, sp);
    return was_there == is_there ? sp >= thread->busy : was_there;
}

void boundary_before_jump(struct thread *thread, uintptr_t sp)
{
    if (thread->alive && thread->busy && has_left_reading(thread, sp))
        abandon_reading(thread);
}

/* The reading that we interrupted cannot be disturbed, so only the clock is read, and trusted only for short
 * times. */
static struct thread *begin_nested(struct thread *thread)
{
    struct meter *meter = &thread->meter;
    uint64_t now = clock_now(&meter->clock);
    uint32_t node = thread->top->node;
    thread->nested++;
    if (meter->nested_until > thread->lane->time && node != meter->interrupted && thread->lane->recording)
        thread->tree.branches[node].node->columns[0].sum +=
            (int64_t)least(excess(now, meter->nested_until + process.overheads.full / 2), PROBE_CAP);
    if (meter->nested_until <= thread->lane->time)
        meter->interrupted = node;
    meter->nested_until = now;
    lane_alert(thread->lane);
    return thread;
}

struct thread *boundary_begin_counted(enum boundary_kind kind, uintptr_t sp)
{
    struct thread *thread = thread_get();
    if (!thread)
        return NULL;
    if (unlikely(thread->busy)) {
        if (!has_left_reading(thread, sp))
            return begin_nested(thread);
        abandon_reading(thread);
    }
    thread->busy = sp;
    compiler_barrier();
    if (unlikely(thread->top->node >= thread->tree.count)) /* two threads ran one coroutine unannounced */
        thread->top->node = ROOT;
    meter_close(thread, kind);

    if (unlikely(modules_may_have_changed) && kind != ON_REQUEST)
        modules_rescan(thread);
    if (unlikely(thread->module_generation != module_generation)) {
        thread->module_generation = module_generation;
        edges_forget(thread);
    }
    return thread;
}

void boundary_end(struct thread *thread)
{
    if (unlikely(thread->nested)) {
        thread->nested--;
        return;
    }
    meter_open(thread);
    compiler_barrier();
    thread->busy = 0;
}

static uint64_t *counter_of(struct thread *thread, struct frame frame)
{
    bool counts = thread->lane->recording && !frame.is_skipped && frame.node != ROOT;
    return counts ? &thread->tree.branches[frame.node].node->calls : &thread->tree.uncounted;
}

void remember_edge(struct thread *thread, uintptr_t key, struct frame frame)
{
    const struct frame *top = thread->top;
    edges_add(thread, (struct edge){.key = key,
                                    .calls = counter_of(thread, frame),
                                    .from = edge_origin(top->node, top->sp - frame.sp),
                                    .step = frame.step});
}

void enter_node(struct thread *thread, struct frame frame)
{
    const struct branch *branch = &thread->tree.branches[frame.node];
    bool is_watched = !frame.is_skipped && !thread->nested && (branch->triggers || branch->span);
    if (thread->tree.branches[thread->top->node].is_exact)
        frame.key |= KEY_READ_AT_EXIT;
    if (is_watched) {
        frame.key |= KEY_WATCHED;
        control_on_entry(thread, frame.node);
    }
    ++*counter_of(thread, frame);
    if (!stack_reserve(thread))
        return;
    push_frame(thread, thread->top + 1, frame);
    if (!frame.is_skipped)
        timeline_step(thread, RECORD_ENTER, frame.node);
}
