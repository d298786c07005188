#include "analysis/timeline/clip.h"

struct held_span {
    struct timeline_span span; /* with the start and flags that were passed on */
    uint64_t real_start;
    uint64_t costs_before[PROFILE_MAX_EVENTS];
};

struct clipped_thread {
    const struct thread_excerpt *excerpt;
    size_t range;           /* the one that it is in, or comes to next */
    bool is_inside;         /* so the beginnings of its open spans were passed on */
    struct held_span *open; /* calls and regions, in the order that they began */
    size_t open_count, capacity;
    uint64_t costs[PROFILE_MAX_EVENTS]; /* spent inside so far */
};

struct clipper {
    const struct profile *profile;
    const struct timeline_visitor *inner;
    struct clipped_thread *threads;
};

static void pass_begin(const struct clipper *clipper, struct clipped_thread *thread, struct held_span *held,
                       uint64_t time)
{
    const struct timeline_visitor *inner = clipper->inner;
    if (time != held->real_start)
        held->span.flags &= ~SPAN_START_OBSERVED;
    held->span.start = held->span.end = time;
    memcpy(held->costs_before, thread->costs, clipper->profile->event_count * sizeof *thread->costs);
    void (*visit)(void *, const struct timeline_span *) =
        held->span.region == NO_INDEX ? inner->call_begin : inner->region_begin;
    if (visit)
        visit(inner->context, &held->span);
}

/* `ended` is NULL if it goes on beyond the range. */
static void pass_end(const struct clipper *clipper, const struct clipped_thread *thread,
                     const struct held_span *held, const struct timeline_span *ended)
{
    const struct timeline_visitor *inner = clipper->inner;
    struct timeline_span span = held->span;
    uint64_t costs[PROFILE_MAX_EVENTS];
    if (ended && span.start == held->real_start) {
        span = *ended;
    } else {
        for (unsigned event = 0; event < clipper->profile->event_count; event++)
            costs[event] = thread->costs[event] - held->costs_before[event];
        span.costs = costs;
        span.end = ended ? ended->end : thread->excerpt->ranges[thread->range].end;
        span.flags |= ended ? ended->flags & SPAN_END_OBSERVED : 0;
    }
    void (*visit)(void *, const struct timeline_span *) =
        span.region == NO_INDEX ? inner->call_end : inner->region_end;
    if (visit)
        visit(inner->context, &span);
}

/* Enters and leaves the ranges up to `time`. One that ends just then is not left, so that a span can end in
 * it. */
static void advance(const struct clipper *clipper, struct clipped_thread *thread, uint64_t time)
{
    for (; thread->range < thread->excerpt->range_count; thread->range++) {
        struct time_range range = thread->excerpt->ranges[thread->range];
        if (time < range.start)
            return;
        for (size_t i = 0; !thread->is_inside && i < thread->open_count; i++)
            pass_begin(clipper, thread, &thread->open[i], range.start);
        if ((thread->is_inside = time <= range.end))
            return;
        for (size_t i = thread->open_count; i-- > 0;)
            pass_end(clipper, thread, &thread->open[i], NULL);
    }
}

static void begin_span(void *context, const struct timeline_span *span)
{
    const struct clipper *clipper = context;
    struct clipped_thread *thread = &clipper->threads[span->thread];
    advance(clipper, thread, span->start);
    if (thread->open_count == thread->capacity)
        thread->open =
            xreallocarray(thread->open, thread->capacity = 2 * thread->capacity + 8, sizeof *thread->open);
    struct held_span *held = &thread->open[thread->open_count++];
    held->span = *span;
    held->real_start = span->start;
    if (thread->is_inside)
        pass_begin(clipper, thread, held, span->start);
}

static void end_span(void *context, const struct timeline_span *span)
{
    const struct clipper *clipper = context;
    struct clipped_thread *thread = &clipper->threads[span->thread];
    advance(clipper, thread, span->end);
    size_t place = thread->open_count;
    while (place && thread->open[place - 1].span.region != span->region)
        place--;
    if (!place--)
        return;
    if (thread->is_inside)
        pass_end(clipper, thread, &thread->open[place], span);
    memmove(&thread->open[place], &thread->open[place + 1],
            (--thread->open_count - place) * sizeof *thread->open);
}

/* Gives each part of `whole` that is inside, in turn. Start with `*range` at SIZE_MAX. */
static bool next_part(const struct clipped_thread *thread, struct time_range whole, size_t *range,
                      struct time_range *part)
{
    const struct thread_excerpt *excerpt = thread->excerpt;
    *range = *range == SIZE_MAX ? excerpt_range_after(excerpt, whole.start) : *range + 1;
    if (*range == excerpt->range_count ||
        excerpt->ranges[*range].start >= whole.end + (whole.start == whole.end))
        return false;
    *part = range_within(whole, excerpt->ranges[*range]);
    return true;
}

static void clip_interval(void *context, const struct timeline_interval *interval)
{
    const struct clipper *clipper = context;
    struct clipped_thread *thread = &clipper->threads[interval->thread];
    struct time_range whole = {interval->start, interval->end}, part;
    for (size_t range = SIZE_MAX; next_part(thread, whole, &range, &part);) {
        advance(clipper, thread, part.start);
        uint64_t costs[PROFILE_MAX_EVENTS];
        double share = range_length(whole) ? (double)range_length(part) / (double)range_length(whole) : 1;
        for (unsigned event = 0; event < clipper->profile->event_count; event++)
            thread->costs[event] += costs[event] = whole_cost_of((double)interval->costs[event] * share);
        struct timeline_interval cut = *interval;
        cut.start = part.start;
        cut.end = part.end;
        cut.costs = costs;
        if (clipper->inner->interval)
            clipper->inner->interval(clipper->inner->context, &cut);
    }
}

static void clip_wait(void *context, const struct timeline_wait *wait)
{
    const struct clipper *clipper = context;
    struct time_range part;
    for (size_t range = SIZE_MAX; next_part(&clipper->threads[wait->thread],
                                            (struct time_range){wait->start, wait->end}, &range, &part);) {
        struct timeline_wait cut = *wait;
        cut.start = part.start;
        cut.end = part.end;
        clipper->inner->wait(clipper->inner->context, &cut);
    }
}

static void clip_gap(void *context, const struct timeline_gap *gap)
{
    const struct clipper *clipper = context;
    struct time_range part;
    for (size_t range = SIZE_MAX;
         next_part(&clipper->threads[gap->thread], (struct time_range){gap->start, gap->end}, &range, &part);)
        clipper->inner->gap(clipper->inner->context,
                            &(struct timeline_gap){gap->thread, gap->kind, part.start, part.end});
}

static void clip_marker(void *context, const struct timeline_marker *marker)
{
    const struct clipper *clipper = context;
    if (excerpt_share(clipper->threads[marker->thread].excerpt,
                      (struct time_range){marker->time, marker->time}))
        clipper->inner->marker(clipper->inner->context, marker);
}

static bool begin_thread(void *context, uint32_t thread)
{
    const struct clipper *clipper = context;
    return clipper->threads[thread].excerpt->range_count &&
           (!clipper->inner->thread_begin || clipper->inner->thread_begin(clipper->inner->context, thread));
}

static void end_thread(void *context, uint32_t thread)
{
    const struct clipper *clipper = context;
    free(clipper->threads[thread].open);
    if (clipper->inner->thread_end)
        clipper->inner->thread_end(clipper->inner->context, thread);
}

static bool pass_progress(void *context, uint64_t done, uint64_t total)
{
    const struct timeline_visitor *inner = ((const struct clipper *)context)->inner;
    return !inner->progress || inner->progress(inner->context, done, total);
}

struct timeline_visitor clip_begin(const struct profile *profile, const struct excerpt *excerpt,
                                   const struct timeline_visitor *inner)
{
    struct clipper *clipper = xmalloc(sizeof *clipper);
    *clipper = (struct clipper){profile, inner, xcalloc(profile->thread_count, sizeof *clipper->threads)};
    for (size_t i = 0; i < profile->thread_count; i++)
        HASH_FIND(hh, excerpt->by_id, &profile->threads[i].id, sizeof(uint64_t), clipper->threads[i].excerpt);
    bool calls = inner->call_begin || inner->call_end, regions = inner->region_begin || inner->region_end;
    return (struct timeline_visitor){
        .context = clipper,
        .thread_begin = begin_thread,
        .thread_end = end_thread,
        .call_begin = calls ? begin_span : NULL,
        .call_end = calls ? end_span : NULL,
        .region_begin = regions ? begin_span : NULL,
        .region_end = regions ? end_span : NULL,
        .interval = calls || regions || inner->interval ? clip_interval : NULL,
        .wait = inner->wait ? clip_wait : NULL,
        .marker = inner->marker ? clip_marker : NULL,
        .gap = inner->gap ? clip_gap : NULL,
        .progress = pass_progress,
    };
}

void clip_end(struct timeline_visitor *clipping)
{
    free(((struct clipper *)clipping->context)->threads);
    free(clipping->context);
}
