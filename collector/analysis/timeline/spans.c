#include "analysis/timeline/spans.h"
#include "base/memory.h"
#include <string.h>

enum { MAX_OPEN_REGIONS = 1024, BOTH_OBSERVED = SPAN_START_OBSERVED | SPAN_END_OBSERVED };

static size_t span_bytes(const struct spans *spans)
{
    return sizeof(struct open_span) + spans->event_count * sizeof(uint64_t);
}

static struct open_span *span_at(const struct spans *spans, const struct span_stack *stack, uint32_t place)
{
    return (struct open_span *)(stack->bytes + place * span_bytes(spans));
}

__attribute__((cold, noinline)) static void grow(const struct spans *spans, struct span_stack *stack)
{
    stack->capacity = 2 * stack->capacity + 8;
    stack->bytes = xreallocarray(stack->bytes, stack->capacity, span_bytes(spans));
}

static inline struct open_span *open_span(struct spans *spans, struct span_stack *stack, uint32_t node,
                                          uint32_t path, unsigned flags)
{
    if (stack->count == stack->capacity)
        grow(spans, stack);
    struct open_span *span = span_at(spans, stack, stack->count++);
    *span = (struct open_span){node, path, 0, flags, spans->time, spans->jumps};
    for (unsigned event = 0; event < spans->event_count; event++)
        span->costs[event] = spans->costs[event];
    return span;
}

static inline void announce(const struct spans *spans, void (*visit)(void *, const struct timeline_span *),
                            const struct open_span *span, uint32_t depth, const uint64_t *costs)
{
    if (!visit)
        return;
    struct timeline_span item = {spans->thread, span->path,  spans->nodes[span->node].region,
                                 depth,         span->flags, span->start,
                                 spans->time,   costs,       span->node};
    visit(spans->visitor->context, &item);
}

static inline const uint64_t *costs_since(const struct spans *spans, struct open_span *span)
{
    for (unsigned event = 0; event < spans->event_count; event++)
        span->costs[event] = spans->costs[event] - span->costs[event];
    return span->costs;
}

static inline void push_call(struct spans *spans, uint32_t number, unsigned flags)
{
    struct walk_node *node = &spans->nodes[number];
    flags |= node->exact ? SPAN_UNSAMPLED : 0;
    struct open_span *span = open_span(spans, &spans->calls, number, node->path, flags);
    span->node_was_open_at = node->open_at;
    node->open_at = spans->calls.count;
    --*spans->budget;
    if (node->shown)
        announce(spans, spans->visitor->call_begin, span, spans->shown_calls++, NULL);
}

static inline void pop_call(struct spans *spans, unsigned flags)
{
    struct open_span *span = span_at(spans, &spans->calls, --spans->calls.count);
    struct walk_node *node = &spans->nodes[span->node];
    node->open_at = span->node_was_open_at;
    ++*spans->budget;
    if (!node->shown)
        return;
    span->flags |= node->counted ? flags : 0;
    if ((span->flags & BOTH_OBSERVED) == BOTH_OBSERVED && (node->exact || span->jumps == spans->jumps))
        span->flags |= SPAN_EXACT;
    announce(spans, spans->visitor->call_end, span, --spans->shown_calls, costs_since(spans, span));
}

static uint32_t top_node(const struct spans *spans)
{
    return spans->calls.count ? span_at(spans, &spans->calls, spans->calls.count - 1)->node : 0;
}

/* How much of the stack the thread keeps if it is now at `node`. */
static uint32_t shared_depth(const struct spans *spans, uint32_t node)
{
    while (node && !spans->nodes[node].open_at)
        node = spans->nodes[node].parent;
    return spans->nodes[node].open_at;
}

/* Opens `node` and those of its callers that are not open. */
__attribute__((noinline)) static void push_missing(struct spans *spans, uint32_t node)
{
    uint32_t missing[PROFILE_MAX_DEPTH], count = 0;
    for (; node && !spans->nodes[node].open_at; node = spans->nodes[node].parent)
        missing[count++] = node;
    while (count--)
        push_call(spans, missing[count], 0);
}

static void keep_only(struct spans *spans, uint32_t depth, unsigned flags)
{
    while (spans->calls.count > depth)
        pop_call(spans, flags);
}

static void go_to(struct spans *spans, uint32_t node, unsigned end_flags)
{
    keep_only(spans, shared_depth(spans, node), end_flags);
    push_missing(spans, node);
}

static bool over_budget(const struct spans *spans)
{
    return (ptrdiff_t)*spans->budget <= 0;
}

void spans_enter(struct spans *spans, uint32_t number)
{
    if (spans->calls_over_budget || (over_budget(spans) && spans->nodes[number].open_at)) {
        spans->calls_over_budget++;
        return;
    }
    const struct walk_node *node = &spans->nodes[number];
    bool called_from_top = node->open_at || (node->merged && spans->calls.count);
    if (!called_from_top && node->parent != top_node(spans))
        go_to(spans, node->parent, 0);
    if (number)
        push_call(spans, number, SPAN_START_OBSERVED);
}

void spans_exit(struct spans *spans, uint32_t node)
{
    if (spans->calls_over_budget) {
        spans->calls_over_budget--;
        return;
    }
    if (spans->calls.count) {
        const struct open_span *top = span_at(spans, &spans->calls, spans->calls.count - 1);
        if (top->node == node && !top->node_was_open_at)
            return; /* from a recursive call whose start was not seen */
        pop_call(spans, SPAN_END_OBSERVED);
    }
    if (node != top_node(spans))
        go_to(spans, node, SPAN_END_OBSERVED);
}

void spans_depart(struct spans *spans, uint32_t number)
{
    /* Boundaries have passed, so a function without callees is no longer in the same call. */
    const struct walk_node *node = &spans->nodes[number];
    keep_only(spans, shared_depth(spans, node->leaf && !node->exact ? node->parent : number), 0);
    spans->jumps++;
}

void spans_arrive(struct spans *spans, uint32_t node)
{
    if (node == top_node(spans))
        return;
    spans->calls_over_budget = 0;
    go_to(spans, node, 0);
}

void spans_begin_region(struct spans *spans, uint32_t region_node, uint32_t path)
{
    if (spans->nodes[region_node].region == NO_INDEX || spans->regions.count == MAX_OPEN_REGIONS ||
        over_budget(spans))
        return;
    --*spans->budget;
    struct open_span *span =
        open_span(spans, &spans->regions, region_node, path, SPAN_START_OBSERVED | SPAN_UNSAMPLED);
    announce(spans, spans->visitor->region_begin, span, spans->regions.count - 1, NULL);
}

static void close_region(struct spans *spans, uint32_t place, unsigned flags)
{
    struct open_span *span = span_at(spans, &spans->regions, place);
    span->flags |= flags;
    announce(spans, spans->visitor->region_end, span, place, costs_since(spans, span));
    memmove(span, (uint8_t *)span + span_bytes(spans), (--spans->regions.count - place) * span_bytes(spans));
    ++*spans->budget;
}

void spans_end_region(struct spans *spans, uint32_t region_node)
{
    for (uint32_t place = spans->regions.count; place-- > 0;) {
        if (span_at(spans, &spans->regions, place)->node == region_node) {
            close_region(spans, place, SPAN_END_OBSERVED | SPAN_EXACT);
            return;
        }
    }
}

void spans_close_calls(struct spans *spans)
{
    keep_only(spans, 0, 0);
    spans->calls_over_budget = 0;
}

void spans_close_all(struct spans *spans)
{
    spans_close_calls(spans);
    while (spans->regions.count)
        close_region(spans, spans->regions.count - 1, 0);
}

void spans_free(struct spans *spans)
{
    free(spans->nodes);
    free(spans->calls.bytes);
    free(spans->regions.bytes);
}
