#include "common/pauses.h"
#include "common/system.h"

static unsigned window_count(const struct lane *lane)
{
    return (unsigned)least(lane->earlier_count, MAX_EARLIER_WINDOWS) + 1;
}

static const struct pause_window *window_at(const struct lane *lane, unsigned index)
{
    return index ? &lane->earlier[index - 1] : &lane->window;
}

/* With no room left, the window's length is added to the one before, so that totals stay right. */
static void keep_window(struct lane *lane)
{
    uint64_t resumed = lane->window.resumed, paused = lane->window.paused;
    unsigned count = window_count(lane) - 1;
    if (count && lane->earlier[count - 1].paused <= lane->time)
        lane->earlier_count = count = 0;
    if (paused <= lane->time)
        return;
    if (count == MAX_EARLIER_WINDOWS) {
        lane->earlier[count - 1].paused += paused - resumed;
        return;
    }
    lane->earlier[count].resumed = resumed;
    lane->earlier[count].paused = paused;
    lane->earlier_count = count + 1;
}

static void note_counted_calls(struct arena *arena, const struct lane *lane, bool paused)
{
    struct node_cursor cursor = {0};
    for (struct node *node; (node = lane_next_node(arena, lane, &cursor));) {
        const uint64_t *calls = node_counter(arena, node);
        if (calls && paused)
            node->calls_at_pause = *calls;
        else if (calls)
            node->calls_while_paused += *calls - node->calls_at_pause;
    }
}

void lane_set_paused(struct arena *arena, struct lane *lane, bool paused, uint64_t now)
{
    if (paused == lane_is_paused(lane))
        return;
    if (lane->has_counted)
        note_counted_calls(arena, lane, paused);
    if (!paused) {
        keep_window(lane);
        lane->window.resumed = now;
    }
    lane->window.paused = paused ? now : UINT64_MAX;
    lane_alert(lane);
}

uint64_t lane_unpaused_time(const struct lane *lane, uint64_t from, uint64_t to)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < window_count(lane); i++)
        sum += excess(least(to, window_at(lane, i)->paused), most(from, window_at(lane, i)->resumed));
    return least(sum, excess(to, from));
}

uint64_t lane_next_switch(const struct lane *lane, uint64_t time)
{
    uint64_t next = UINT64_MAX;
    for (unsigned i = 0; i < window_count(lane); i++) {
        uint64_t resumed = window_at(lane, i)->resumed, paused = window_at(lane, i)->paused;
        next = least(next, resumed > time ? resumed : paused > time ? paused : UINT64_MAX);
    }
    return next;
}
