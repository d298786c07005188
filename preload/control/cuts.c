/* Recording may be switched in the middle of a segment, from outside or by the kernel. */
#include "control/control.h"
#include "measure/timeline.h"

static const struct reading nothing;

/* A reading inside the segment, for which only the time is known. */
static struct reading interpolate(const struct thread *thread, const struct reading *now, uint64_t time)
{
    struct reading cut = {.time = time};
    uint64_t start = thread->lane->time;
    for (unsigned i = 0; i < process.events.count; i++) {
        uint64_t before = thread->meter.last.counts[i];
        cut.counts[i] = before + scale(now->counts[i] - before, time - start, now->time - start);
    }
    return cut;
}

/* What follows a cut lies wholly in one segment. */
static void account_until_cut(struct thread *thread, uint32_t node, const struct reading *cut)
{
    meter_account(thread, node, cut, &nothing);
    spans_settle(thread);
    timeline_flush(thread);
    thread->meter.segment.weight = EXACT;
}

static void account_to_time(struct thread *thread, uint32_t node, const struct reading *now, uint64_t time)
{
    if (time > thread->lane->time && time <= now->time) {
        struct reading cut = interpolate(thread, now, time);
        account_until_cut(thread, node, &cut);
    }
}

void control_close_segment(struct thread *thread, const struct reading *now)
{
    struct lane *lane = thread->lane;
    uint32_t node = thread->top->node;
    if (lane->attention && atomic_exchange(&lane->attention, 0)) {
        lane->exiting = thread->use == THREAD_EXITING || thread->written_at;
        account_to_time(thread, ROOT, now, thread->meter.handler.until);
        control_follow_pause(thread);
        uint64_t next = lane->time;
        while ((next = lane_next_switch(lane, next)) <= now->time) {
            account_to_time(thread, node, now, next);
            control_follow_pause(thread);
        }
        if (next != UINT64_MAX)
            lane->attention = 1;
    }
    for (uint64_t position = 0; rules.tracepoint_count;) {
        struct reading cut = *now;
        uint32_t trigger = ticks_find_tracepoint(thread, &cut, &position);
        if (!trigger)
            break;
        account_until_cut(thread, node, &cut);
        control_fire(thread, trigger);
    }
    meter_close(thread, now);
    spans_settle(thread);
}
