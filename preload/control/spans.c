/* Stretches with exact totals: regions, toggles and the calls of exact functions. */
#include "control/control.h"
#include "measure/timeline.h"

static struct totals current_totals(const struct thread *thread)
{
    const struct lane *lane = thread->lane;
    struct totals totals = {lane_cpu(lane) - lane->off_cpu - lane->shim_cpu,
                            {thread->meter.net_waited[0], thread->meter.net_waited[1]},
                            {0}};
    for (unsigned i = 0; i < process.events.count; i++)
        totals.counts[i] = lane->event[i].total - lane->event[i].shim;
    return totals;
}

/* At every full reading, so that a span is in the profile even if it never closes. */
void spans_settle(struct thread *thread)
{
    struct control *control = &thread->control;
    if (!control->span_count)
        return;
    struct totals now = current_totals(thread), before = control->settled;
    for (unsigned k = 0; k < control->span_count; k++) {
        struct node *node = thread->tree.branches[control->spans[k].node].node;
        node->columns[0].sum += (int64_t)(now.cpu - before.cpu);
        for (unsigned i = 0; i < COUNT_OF(now.waited); i++)
            node->waited[i] += now.waited[i] - before.waited[i];
        for (unsigned i = 0; i < process.events.count; i++)
            node->columns[1 + i].sum += (int64_t)(now.counts[i] - before.counts[i]);
    }
    control->settled = now;
}

static struct span *find_span(struct control *control, uint32_t node)
{
    for (unsigned k = 0; k < control->span_count; k++)
        if (control->spans[k].node == node)
            return &control->spans[k];
    return NULL;
}

void span_open(struct thread *thread, uint32_t node, bool counts_nested)
{
    struct control *control = &thread->control;
    if (node == ROOT)
        return;
    struct span *span = find_span(control, node);
    if (thread->lane->recording && (!span || counts_nested))
        thread->tree.branches[node].node->calls++;
    if (span) {
        span->nesting++;
    } else if (control->span_count == MAX_OPEN_SPANS) {
        process.spans_ran_out = true;
    } else {
        thread->tree.branches[node].node->is_open = true;
        control->settled = current_totals(thread);
        control->spans[control->span_count++] = (struct span){node, 1};
    }
}

void span_close(struct thread *thread, uint32_t node)
{
    struct control *control = &thread->control;
    struct span *span = find_span(control, node);
    if (span && --span->nesting == 0) {
        thread->tree.branches[node].node->is_open = false;
        *span = control->spans[--control->span_count];
    }
}

uint32_t region_node(struct thread *thread, const char *name, size_t length)
{
    return tree_child(
        thread, ROOT,
        &(struct target){
            .kind = NODE_REGION, .text = name, .text_hash = hash_text(name, length), .text_length = length});
}

void region_begin(struct thread *thread, enum region_source source, const char *name, size_t length)
{
    struct control *control = &thread->control;
    if (control->region_depth[source]++ >= MAX_REGION_DEPTH) {
        process.spans_ran_out = true;
        return;
    }
    uint32_t node = control->regions[source][control->region_depth[source] - 1] =
        region_node(thread, name, length);
    span_open(thread, node, true);
    if (node != ROOT)
        timeline_event(thread, DETAIL_REGION_BEGIN, node);
}

void region_end(struct thread *thread, enum region_source source)
{
    struct control *control = &thread->control;
    if (!control->region_depth[source] || --control->region_depth[source] >= MAX_REGION_DEPTH)
        return;
    uint32_t node = control->regions[source][control->region_depth[source]];
    span_close(thread, node);
    if (node != ROOT)
        timeline_event(thread, DETAIL_REGION_END, node);
}
