/* Reads the whole, adds up the charges that fall in the selected ranges, and reads it again with those. */
#include "analysis/profile/source.h"
#include "analysis/selection/ranges.h"
#include "analysis/timeline/charges.h"
#include "analysis/timeline/timeline.h"
#include "base/units.h"

struct excerpt_filler {
    const struct profile *whole;
    struct excerpt *excerpt;
    double known, from_periods, unknown; /* ns of the threads' time */
};

static bool is_selected(void *context, uint32_t thread)
{
    return ((struct excerpt_filler *)context)->excerpt->threads[thread].range_count;
}

static void add_charge(void *context, const struct charge *charge)
{
    struct excerpt_filler *filler = context;
    struct thread_excerpt *thread = &filler->excerpt->threads[charge->thread];
    double share = excerpt_share(thread, charge->time);
    if (!share)
        return;
    double *row = excerpt_row(filler->excerpt, thread, charge->node);
    row[EXCERPT_BLOCKED] += charge->blocked * share;
    row[EXCERPT_PREEMPTED] += charge->preempted * share;
    row[EXCERPT_VARIANCE] += charge->variance * share;
    for (unsigned event = 0; event < filler->whole->event_count; event++)
        row[EXCERPT_EVENTS + event] += charge->costs[event] * share;
}

static void add_measured(void *context, const struct charge *all, const struct charge *shim)
{
    struct excerpt_filler *filler = context;
    struct thread_excerpt *thread = &filler->excerpt->threads[all->thread];
    double share = excerpt_share(thread, all->time);
    filler->known += all->costs[EVENT_WALL] * share;
    for (unsigned event = 0; share && event < filler->whole->event_count; event++) {
        thread->measured[event] += all->costs[event] * share;
        thread->shim[event] += shim->costs[event] * share;
    }
}

static void note_missing(void *context, uint32_t thread, struct time_range time, bool is_known)
{
    struct excerpt_filler *filler = context;
    *(is_known ? &filler->from_periods : &filler->unknown) +=
        excerpt_share(&filler->excerpt->threads[thread], time) * (double)range_length(time);
}

static bool calls_are_all_read(const struct profile *profile, const struct function *function)
{
    return profile->every == 1 || function->flags & FUNCTION_EXACT;
}

static void count_call(void *context, const struct timeline_span *call)
{
    struct excerpt_filler *filler = context;
    const struct profile *whole = filler->whole;
    struct thread_excerpt *thread = &filler->excerpt->threads[call->thread];
    if (call->flags & SPAN_START_OBSERVED &&
        calls_are_all_read(whole, &whole->functions[whole->paths[call->path].function]) &&
        excerpt_share(thread, (struct time_range){call->start, call->start}))
        excerpt_row(filler->excerpt, thread, call->node)[EXCERPT_CALLS]++;
}

static void add_region(void *context, const struct timeline_span *region)
{
    struct excerpt_filler *filler = context;
    struct thread_excerpt *thread = &filler->excerpt->threads[region->thread];
    if (excerpt_share(thread, (struct time_range){region->start, region->end}) < 1)
        return;
    double *row = excerpt_row(filler->excerpt, thread, region->node);
    row[EXCERPT_CALLS]++;
    row[EXCERPT_BLOCKED] += (double)region->costs[EVENT_WALL] - (double)region->costs[EVENT_CPU];
    for (unsigned event = 0; event < filler->whole->event_count; event++)
        row[EXCERPT_EVENTS + event] += (double)region->costs[event];
}

static bool fill(struct excerpt_filler *filler)
{
    const struct profile *whole = filler->whole;
    charges_walk(whole, &(struct charge_visitor){filler, is_selected, add_charge, add_measured, note_missing,
                                                 add_charge});
    bool has_calls = false;
    for (size_t i = 0; i < whole->function_count; i++)
        has_calls |= calls_are_all_read(whole, &whole->functions[i]);
    has_calls &= !filler->from_periods && !filler->unknown;
    if (has_calls || whole->region_count)
        timeline_walk(whole, &(struct timeline_visitor){.context = filler,
                                                        .thread_begin = is_selected,
                                                        .call_begin = has_calls ? count_call : NULL,
                                                        .region_end = add_region});
    return filler->known > 0 || !filler->unknown ||
           fail("the timeline of %s no longer holds that time; record with pmcb-collect, which keeps a "
                "summary of "
                "what is trimmed, or raise PMCB_TIMELINE",
                whole->file);
}

static void describe(struct profile *part, const struct excerpt_filler *filler, const char *words)
{
    part->selection = source_string(part->source, words)->text;
    bool has_all_records = !filler->from_periods && !filler->unknown;
    for (size_t i = 0; i < part->function_count; i++)
        if (!has_all_records || !calls_are_all_read(part, &part->functions[i]))
            part->functions[i].flags |= FUNCTION_CALLS_UNKNOWN;
    for (size_t i = 0; i < filler->whole->notice_count; i++)
        profile_add_notice(part, filler->whole->notices[i].level, "%s", filler->whole->notices[i].text);
    if (filler->from_periods && filler->whole->lost)
        profile_add_notice(part, NOTICE_INFO,
                           "the timeline lacks some of this time, so costs there come from sums over 100 ms, "
                           "and calls, regions and markers there are not known");
    if (filler->unknown)
        profile_add_notice(part, NOTICE_WARNING,
                           "%s of the threads' time is left out, since the timeline no longer holds it; "
                           "record with pmcb-collect, or raise PMCB_TIMELINE",
                           format_ns(filler->unknown).text);
}

struct profile *selection_read(const char *file, const struct selection *selection)
{
    struct profile *whole = profile_read(file, &selection->scope), *part = NULL;
    if (!whole || !(selection->has_time || selection->windows || selection->has_slower_than) ||
        (!whole->thread_count && whole->source->filtered))
        return whole;
    struct excerpt_filler filler = {.whole = whole, .excerpt = excerpt_new(whole)};
    char *words = ranges_find(whole, selection, filler.excerpt);
    if (words && fill(&filler)) {
        struct profile_scope scope = selection->scope;
        scope.excerpt = filler.excerpt;
        if ((part = profile_read(file, &scope)))
            describe(part, &filler, words);
    } else {
        excerpt_free(filler.excerpt);
    }
    free(words);
    profile_free(whole);
    return part;
}
