#include "views/top/activity.h"

#include "base/memory.h"
#include <string.h>

static bool is_same_function(const struct function *a, const struct function *b)
{
    return a->address == b->address && strcmp(a->module_path, b->module_path) == 0;
}

/* Both lists are sorted by name. */
static void match_functions(struct top_activity *activity)
{
    const struct profile *now = activity->now, *before = activity->before;
    uint32_t first = 0;
    for (uint32_t i = 0; i < now->function_count; i++) {
        const struct function *function = &now->functions[i];
        while (first < before->function_count && strcmp(before->functions[first].name, function->name) < 0)
            first++;
        for (uint32_t j = first;
             j < before->function_count && strcmp(before->functions[j].name, function->name) == 0; j++)
            if (is_same_function(function, &before->functions[j]))
                activity->earlier_function[i] = j;
    }
}

/* In both trees, children are in the order of their functions. */
static void match_children(struct top_activity *activity, uint32_t parent)
{
    const struct path *now = activity->now->paths, *before = activity->before->paths;
    uint32_t earlier = before[activity->earlier_path[parent]].first_child;
    for (uint32_t child = now[parent].first_child; child != NO_INDEX; child = now[child].next_sibling) {
        uint32_t function = activity->earlier_function[now[child].function];
        if (function == NO_INDEX)
            continue;
        while (earlier != NO_INDEX && before[earlier].function < function)
            earlier = before[earlier].next_sibling;
        if (earlier != NO_INDEX && before[earlier].function == function)
            activity->earlier_path[child] = earlier;
    }
}

static uint32_t *unmatched(size_t count)
{
    uint32_t *indexes = xcalloc(count + 1, sizeof *indexes);
    for (size_t i = 0; i < count; i++)
        indexes[i] = NO_INDEX;
    return indexes;
}

struct top_activity activity_between(const struct profile *before, const struct profile *now, double seconds)
{
    struct top_activity activity = {
        .now = now,
        .before = before,
        .seconds = before ? seconds : 0,
        .earlier_function = unmatched(now->function_count),
        .earlier_path = unmatched(now->path_count),
    };
    for (unsigned i = 0; i < now->event_count; i++)
        activity.earlier_event[i] =
            before ? (uint32_t)profile_find_event(before, now->events[i].name) : NO_INDEX;
    if (!before)
        return activity;
    match_functions(&activity);
    activity.earlier_path[ROOT_PATH] = ROOT_PATH;
    for (uint32_t path = 0; path < now->path_count; path++)
        if (activity.earlier_path[path] != NO_INDEX)
            match_children(&activity, path);
    return activity;
}

void activity_free(struct top_activity *activity)
{
    free(activity->earlier_function);
    free(activity->earlier_path);
}

struct function_activity activity_of_function(const struct top_activity *activity, uint32_t function)
{
    uint32_t earlier = activity->earlier_function[function];
    return (struct function_activity){&activity->now->functions[function].costs,
                                      earlier == NO_INDEX ? NULL
                                                          : &activity->before->functions[earlier].costs};
}

struct function_activity activity_of_path(const struct top_activity *activity, uint32_t path)
{
    uint32_t earlier = activity->earlier_path[path];
    return (struct function_activity){&activity->now->paths[path].costs,
                                      earlier == NO_INDEX ? NULL : &activity->before->paths[earlier].costs};
}

static double rate(const struct top_activity *activity, uint64_t now, uint64_t before)
{
    return now > before ? (double)(now - before) / (activity->before ? activity->seconds : 1) : 0;
}

static double event_rate(const struct top_activity *activity, const uint64_t *now, const uint64_t *before,
                         unsigned event)
{
    uint32_t earlier = activity->earlier_event[event];
    return rate(activity, now[event], before && earlier != NO_INDEX ? before[earlier] : 0);
}

double activity_calls(const struct top_activity *activity, struct function_activity change)
{
    return rate(activity, change.now->calls, change.before ? change.before->calls : 0);
}

double activity_self(const struct top_activity *activity, struct function_activity change, unsigned event)
{
    return event_rate(activity, change.now->self, change.before ? change.before->self : NULL, event);
}

double activity_total(const struct top_activity *activity, struct function_activity change, unsigned event)
{
    return event_rate(activity, change.now->total, change.before ? change.before->total : NULL, event);
}

double activity_all_calls(const struct top_activity *activity)
{
    return rate(activity, activity->now->totals.calls, activity->before ? activity->before->totals.calls : 0);
}

double activity_all(const struct top_activity *activity, unsigned event)
{
    return event_rate(activity, activity->now->totals.all,
                      activity->before ? activity->before->totals.all : NULL, event);
}
