#include "boundary/boundary.h"
#include "boundary/fast_path.h"
#include "control/tiers.h"
#include "image/modules.h"
#include "measure/timeline.h"
#include "state/process.h"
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
    uint64_t now = clock_now(&thread->clock);
    uint32_t node = thread->top->node;
    thread->nested++;
    if (meter->handler.until > thread->lane->time && node != meter->handler.interrupted &&
        thread->lane->recording)
        thread->tree.branches[node].node->columns[0].sum +=
            (int64_t)least(excess(now, meter->handler.until + process.overheads.full / 2), PROBE_CAP);
    if (meter->handler.until <= thread->lane->time)
        meter->handler.interrupted = node;
    meter->handler.until = now;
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
    struct reading now;
    meter_read(thread, kind, &now);
    control_close_segment(thread, &now);

    if (unlikely(modules_may_have_changed) && kind != ON_REQUEST)
        modules_rescan(thread);
    if (unlikely(thread->module_generation != module_generation)) {
        thread->module_generation = module_generation;
        edges_forget(thread);
        tiers_forget_compiled(thread);
    }
    return thread;
}

/* The last flush of stdio can still run the program's code, so its thread is stored again after each such
 * call. */
static void store_own_snapshot(struct thread *self, void *unused)
{
    uint8_t buffer[OWN_HARVEST_BYTES];
    (void)unused;
    harvest_snapshot(OWN_HARVEST(buffer), self->lane, ENDING_EXITED);
}

void boundary_start(struct thread *thread)
{
    thread->waiting = (struct waiting){0};
    meter_start(thread);
    control_begin(thread);
    meter_open(thread);
}

void boundary_end(struct thread *thread)
{
    if (unlikely(thread->nested)) {
        thread->nested--;
        return;
    }
    if (unlikely(thread->written_at && thread->top <= thread->written_at))
        run_aside(thread, store_own_snapshot, NULL);
    meter_open(thread);
    compiler_barrier();
    thread->busy = 0;
}

static uint64_t *counter_of(struct thread *thread, const struct frame *frame)
{
    bool counts = frame->node != ROOT && !is_skipped(thread, frame->key, frame->node, thread->top->node);
    return counts ? &thread->tree.branches[frame->node].node->calls : &thread->edges.uncounted;
}

void enter_node(struct thread *thread, struct frame frame, uintptr_t edge_key)
{
    struct branch *branch = &thread->tree.branches[frame.node];
    struct frame *top = thread->top;
    if (frame.node != top->node)
        branch->key = frame.key & ~KEY_FLAGS;
    uint64_t *calls = counter_of(thread, &frame);
    bool is_call = calls != &thread->edges.uncounted;
    if (thread->tree.branches[top->node].is_exact)
        frame.key |= KEY_READ_AT_EXIT;
    if (is_call && !thread->nested && (branch->triggers || branch->span)) {
        frame.key |= KEY_WATCHED;
        control_on_entry(thread, frame.node);
    }
    if (edge_key)
        frame.link = edges_add(
            thread, (struct edge){edge_key, calls, edge_distance(top->sp, frame.sp), frame.node, 0, 0});
    *calls += thread->lane->recording;
    if (!stack_reserve(thread))
        return;
    push_frame((struct place){thread, thread->lane, thread->top}, frame);
    if (is_call)
        timeline_step(thread, RECORD_ENTER, frame.node);
}

void enter_by_edge(struct thread *thread, struct frame frame, struct step_in step)
{
    frame.node = step.child;
    frame.link = link_into(step.edge);
    thread->top->link = link_after(step.edge);
    enter_node(thread, frame, 0);
}
