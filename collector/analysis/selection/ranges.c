#include "analysis/selection/ranges.h"
#include "analysis/timeline/timeline.h"
#include "base/arrays.h"
#include "base/units.h"
#include <stdio.h>

static int by_start(const void *a, const void *b)
{
    return ORDER(((const struct time_range *)a)->start, ((const struct time_range *)b)->start);
}

/* Keeps the time that is both in the thread's ranges and in one of `others`, which it frees. */
static void narrow(struct thread_excerpt *thread, struct thread_excerpt *others)
{
    struct time_range *kept = NULL;
    size_t count = 0;
    SORT(others->ranges, others->range_count, by_start);
    for (const struct time_range *other = others->ranges; other < END_OF(others->ranges, others->range_count);
         other++) {
        for (size_t i = excerpt_range_after(thread, other->start);
             i < thread->range_count && thread->ranges[i].start < other->end; i++) {
            struct time_range part = range_within(*other, thread->ranges[i]);
            if (count && part.start <= kept[count - 1].end)
                kept[count - 1].end = part.end > kept[count - 1].end ? part.end : kept[count - 1].end;
            else
                *APPEND(kept, count) = part;
        }
    }
    free(thread->ranges);
    free(others->ranges);
    thread->ranges = kept;
    thread->range_count = count;
}

static uint64_t clock_at(const struct profile *profile, const struct thread *thread, int64_t time)
{
    __int128 clock = (__int128)thread->start + time - profile_time(profile, thread->run, thread->start);
    return clock < 0 ? 0 : clock > INT64_MAX ? INT64_MAX : (uint64_t)clock;
}

static bool take_time(const struct profile *profile, const struct selection *selection,
                      struct excerpt *excerpt, FILE *words)
{
    excerpt->from = selection->has_time ? selection->from : INT64_MIN;
    excerpt->to = selection->has_time ? selection->to : INT64_MAX;
    int64_t end = 0;
    bool any = !profile->thread_count || !selection->has_time;
    for (size_t i = 0; i < profile->thread_count; i++) {
        const struct thread *thread = &profile->threads[i];
        struct time_range range = {clock_at(profile, thread, excerpt->from),
                                   clock_at(profile, thread, excerpt->to)};
        int64_t thread_end = profile_time(profile, thread->run, thread->end);
        end = thread_end > end ? thread_end : end;
        if (range.start > thread->end || range.end <= thread->start)
            continue;
        *APPEND(excerpt->threads[i].ranges, excerpt->threads[i].range_count) = range;
        any = true;
    }
    if (selection->has_time && excerpt->to == INT64_MAX)
        fprintf(words, " from %.10g s on", (double)excerpt->from / 1e9);
    else if (selection->has_time)
        fprintf(words, " from %.10g s to %.10g s", (double)excerpt->from / 1e9, (double)excerpt->to / 1e9);
    return any || fail("nothing ran in that --time; %s covers 0..%.3f", profile->file, (double)end / 1e9);
}

static bool take_windows(const struct profile *profile, const char *globs, struct excerpt *excerpt,
                         FILE *words)
{
    bool *is_chosen = xcalloc(profile->window_count, sizeof *is_chosen);
    size_t count = 0;
    for (size_t i = 0; i < profile->window_count; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i + 1);
        count += is_chosen[i] = globs_match(globs, number);
    }
    for (size_t i = 0; i < profile->thread_count; i++) {
        struct thread_excerpt chosen = {0};
        for (size_t window = 0; window < profile->window_count; window++)
            if (is_chosen[window] && window_covers(&profile->windows[window], &profile->threads[i]))
                *APPEND(chosen.ranges, chosen.range_count) = profile->windows[window].time;
        narrow(&excerpt->threads[i], &chosen);
    }
    free(is_chosen);
    fprintf(words, " in window%s %s", plural(count), globs);
    if (!profile->window_count)
        return fail("%s has no windows, as it was never paused; use --time", profile->file);
    return count || fail("%s has no window '%s'; 'pmcb report --windows' lists its %zu", profile->file, globs,
                         profile->window_count);
}

struct slow_search {
    const struct profile *profile;
    const struct excerpt *excerpt;
    uint64_t threshold, slowest, count;
    bool *is_watched; /* by function, and then by region */
    struct thread_excerpt *found;
};

static void consider(void *context, const struct timeline_span *span)
{
    struct slow_search *search = context;
    const struct profile *profile = search->profile;
    struct time_range time = {span->start, span->end};
    size_t subject = span->region == NO_INDEX ? profile->paths[span->path].function
                                              : profile->function_count + span->region;
    if (!search->is_watched[subject] || !(span->flags & SPAN_UNSAMPLED))
        return;
    uint64_t wall = span->costs[EVENT_WALL];
    if ((wall <= search->threshold && wall <= search->slowest) ||
        !excerpt_share(&search->excerpt->threads[span->thread], time))
        return;
    search->slowest = wall > search->slowest ? wall : search->slowest;
    if (wall <= search->threshold)
        return;
    search->count++;
    struct thread_excerpt *found = &search->found[span->thread];
    *APPEND(found->ranges, found->range_count) = time;
}

/* At N = 1 every call is exact, but main's is no slow request: so there too, what was named goes first. */
static bool choose_watched(const struct profile *profile, const char *inside, bool *is_watched)
{
    bool any = false;
    for (size_t i = 0; i < profile->region_count; i++)
        any |= is_watched[profile->function_count + i] = globs_match(inside, profile->regions[i].name);
    for (size_t i = 0; i < profile->function_count; i++) {
        const struct function *function = &profile->functions[i];
        bool is_named = function->flags & FUNCTION_EXACT;
        for (size_t run = 0; run < profile->run_count && profile->least_every == 1 && !is_named; run++) {
            const char *exact = run_setting(&profile->runs[run], "PMCB_EXACT");
            is_named = function_counts_calls(function) && (inside || setting_matches(exact, function));
        }
        any |= is_watched[i] = is_named && function_matches(inside, function);
    }
    if (!any && !inside && profile->least_every == 1)
        return fail("every call in %s is exact, so say which to take with --inside FUNCTION", profile->file);
    return any || fail("%s has no exact calls or regions%s%s; record with --exact FUNCTION, or mark regions "
                       "with pmcb.h",
                       profile->file, inside ? " of " : "", inside ?: "");
}

static bool take_slow_calls(struct profile *profile, const struct selection *selection,
                            struct excerpt *excerpt, FILE *words)
{
    struct slow_search search = {profile, excerpt, selection->slower_than,
                                 .is_watched =
                                     xcalloc(profile->function_count + profile->region_count, sizeof(bool)),
                                 .found = xcalloc(profile->thread_count, sizeof *search.found)};
    bool has_watched = choose_watched(profile, selection->inside, search.is_watched);
    if (has_watched)
        timeline_walk(profile, &(struct timeline_visitor){
                                   .context = &search, .call_end = consider, .region_end = consider});
    for (size_t i = 0; i < profile->thread_count; i++)
        narrow(&excerpt->threads[i], &search.found[i]);
    free(search.found);
    free(search.is_watched);
    fprintf(words, " inside the %s %s", format_exact(search.count).text,
            search.count == 1 ? "call or region" : "calls or regions");
    if (selection->inside)
        fprintf(words, " of %s", selection->inside);
    if (selection->slower_than)
        fprintf(words, " slower than %s", format_ns((double)selection->slower_than).text);
    if (profile->lost)
        profile_add_notice(profile, NOTICE_WARNING,
                           "slow calls are missing if they were in the %s of the timeline that is gone",
                           format_percent((double)profile->lost / (double)profile->records).text);
    return has_watched &&
           (search.count ||
            fail("no exact call or region was slower than %s; the slowest took %s",
                 format_ns((double)selection->slower_than).text, format_ns((double)search.slowest).text));
}

char *ranges_find(struct profile *whole, const struct selection *selection, struct excerpt *excerpt)
{
    char *text = NULL;
    size_t size;
    FILE *words = open_memstream(&text, &size);
    if (!words)
        out_of_memory();
    fputs("Only what ran", words);
    bool is_found = take_time(whole, selection, excerpt, words) &&
                    (!selection->windows || take_windows(whole, selection->windows, excerpt, words)) &&
                    (!selection->has_slower_than || take_slow_calls(whole, selection, excerpt, words));
    if (fclose(words) != 0)
        out_of_memory();
    if (selection->windows || selection->has_slower_than)
        excerpt->to = excerpt->from;
    if (is_found)
        return text;
    free(text);
    return NULL;
}
