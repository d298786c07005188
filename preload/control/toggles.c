/* Turning a thread's recording on and off. Its counters keep running; only the sums stop. */
#include "base/aside.h"
#include "control/control.h"
#include "control/tiers.h"
#include "measure/timeline.h"
#include <string.h>

#define TOGGLE_REGION "toggle"

static void update_recording(struct thread *thread)
{
    struct control *control = &thread->control;
    bool wanted = control->is_toggled_on && !control->is_paused;
    thread->lane->toggled_on = control->is_toggled_on;
    if (wanted == thread->lane->recording)
        return;
    timeline_event(thread, DETAIL_OFF, 0);
    thread->lane->recording = wanted;
    thread->meter.reading_ns = 0;
    timeline_step(thread, RECORD_MOVE, thread->top->node);
    edges_select(thread, wanted);
}

static void open_toggle_region(struct thread *thread)
{
    struct control *control = &thread->control;
    if (!control->toggle_node)
        control->toggle_node = region_node(thread, TOGGLE_REGION, sizeof TOGGLE_REGION - 1);
    span_open(thread, control->toggle_node, true);
    timeline_event(thread, DETAIL_REGION_BEGIN, control->toggle_node);
}

static void toggle(struct thread *thread, bool on)
{
    struct control *control = &thread->control;
    if (on == control->is_toggled_on)
        return;
    if (!on) {
        timeline_event(thread, DETAIL_REGION_END, control->toggle_node);
        span_close(thread, control->toggle_node);
    }
    control->is_toggled_on = on;
    tiers_select(thread);
    update_recording(thread);
    if (on)
        open_toggle_region(thread);
}

static void note_triggers(struct thread *thread, void *triggers)
{
    for (unsigned i = 0; i < COUNT_OF(rules.triggers); i++)
        if (*(uint32_t *)triggers >> i & 1)
            tree_note(thread, THREAD_TRIGGER, rules.triggers[i].text, strlen(rules.triggers[i].text));
}

void control_fire(struct thread *thread, uint32_t triggers)
{
    uint32_t fresh = triggers & ~thread->control.fired;
    if (!triggers || thread->nested)
        return;
    if (fresh)
        run_aside(thread, note_triggers, &fresh);
    thread->control.fired |= triggers;
    /* What is both kinds of trigger switches back and forth. */
    toggle(thread, triggers & TRIGGERS_ON && !(triggers & TRIGGERS_OFF && thread->control.is_toggled_on));
}

static bool encloses_recording(uint32_t triggers)
{
    return triggers & rules.at_entry & TRIGGERS_ON && triggers & rules.at_return & TRIGGERS_OFF;
}

void control_on_entry(struct thread *thread, uint32_t node)
{
    struct branch branch = thread->tree.branches[node];
    thread->control.open_toggles += encloses_recording(branch.triggers);
    control_fire(thread, branch.triggers & rules.at_entry);
    span_open(thread, branch.span, false);
}

void control_on_exit(struct thread *thread, uint32_t node)
{
    struct branch branch = thread->tree.branches[node];
    struct control *control = &thread->control;
    span_close(thread, branch.span);
    if (!encloses_recording(branch.triggers) || !control->open_toggles || --control->open_toggles == 0)
        control_fire(thread, branch.triggers & rules.at_return);
}

void control_follow_pause(struct thread *thread)
{
    const struct lane *lane = thread->lane;
    thread->control.is_paused = !lane_unpaused_time(lane, lane->time, lane->time + 1);
    update_recording(thread);
}

void control_start(struct thread *thread, const struct thread *forked_from)
{
    struct control *control = &thread->control;
    memset(control, 0, offsetof(struct control, settled));
    control->is_toggled_on =
        forked_from ? forked_from->control.is_toggled_on : !(all_triggers() & TRIGGERS_ON);
    control->open_toggles = forked_from ? forked_from->control.open_toggles : 0;
}

void control_begin(struct thread *thread)
{
    thread->lane->recording = true;
    if (thread->meter.calibration != CALIBRATED)
        return;
    control_follow_pause(thread);
    if (all_triggers() && thread->control.is_toggled_on)
        open_toggle_region(thread);
}
