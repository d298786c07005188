/* What single calls cost, and what went on inside the worst of them. */
#include <math.h>

#include "base/memory.h"
#include "views/html/sources.h"

enum { MAX_LOOKED_INSIDE = 16 }; /* regions, and functions */

static void add_insides(struct sources *sources, distribution_source *find, uint32_t index)
{
    struct distribution each;
    for (unsigned e = 0; e < sources->profile->event_count; e++)
        for (unsigned i = 0; find(sources->distributions, index, e, &each) && i < each.worst_count; i++)
            if (each.worst[i].cost > 0)
                *APPEND(sources->insides, sources->inside_count) =
                    (struct inside){.call = each.worst[i], .event = e};
}

struct measured_function {
    uint32_t index;
    double rank;
};

static int by_rank(const void *left, const void *right)
{
    double a = ((const struct measured_function *)left)->rank,
           b = ((const struct measured_function *)right)->rank;
    return (a < b) - (a > b);
}

/* Those that were asked for come first, and then the costliest. */
static void add_functions_insides(struct sources *sources, unsigned event)
{
    const struct profile *profile = sources->profile;
    struct measured_function *functions = xcalloc(profile->function_count + 1, sizeof *functions);
    size_t count = 0;
    struct distribution each;
    for (uint32_t f = 0; f < profile->function_count; f++)
        if (distribution_of_function(sources->distributions, f, event, &each) && each.count > 1)
            functions[count++] = (struct measured_function){
                f, profile->functions[f].flags & FUNCTION_EXACT ? INFINITY : (double)each.sum};
    qsort(functions, count, sizeof *functions, by_rank);
    for (size_t i = 0; i < count && i < MAX_LOOKED_INSIDE; i++)
        add_insides(sources, distribution_of_function, functions[i].index);
    free(functions);
}

void sources_measure_calls(struct sources *sources, unsigned event)
{
    progress_begin("measuring calls", PROGRESS_STEPS);
    sources->distributions = distributions_compute(sources->profile, show_progress, NULL);
    progress_end();
    for (uint32_t r = 0; r < sources->profile->region_count && r < MAX_LOOKED_INSIDE; r++)
        add_insides(sources, distribution_of_region, r);
    add_functions_insides(sources, event);
    if (sources->inside_count > 0)
        insides_find(sources->profile, sources->insides, sources->inside_count);
}

static void write_part(const struct sources *sources, struct json *json, const char *key,
                       struct inside_part part)
{
    json_begin_object(json, key);
    html_write_path(sources, json, "path", part.path);
    json_uint(json, "cost", part.cost);
    json_end_object(json);
}

static void write_inside(const struct sources *sources, struct json *json, const struct worst_call *call,
                         unsigned event)
{
    for (size_t i = 0; i < sources->inside_count; i++) {
        const struct inside *inside = &sources->insides[i];
        if (inside->event != event || inside->call.thread != call->thread ||
            inside->call.path != call->path || inside->call.start != call->start ||
            inside->call.end != call->end)
            continue;
        json_begin_object(json, "inside");
        write_part(sources, json, "main", inside->main);
        json_uint(json, "preempted", inside->preempted);
        json_begin_array(json, "waits");
        for (unsigned w = 0; w < inside->wait_count; w++)
            write_part(sources, json, NULL, inside->waits[w]);
        json_end_array(json);
        json_end_object(json);
        return;
    }
}

static void write_worst_call(const struct sources *sources, struct json *json, const struct worst_call *call,
                             unsigned event)
{
    uint32_t run = sources->profile->threads[call->thread].run;
    json_begin_object(json, NULL);
    json_uint(json, "cost", call->cost);
    json_uint(json, "start", page_time(sources, run, call->start));
    json_uint(json, "end", page_time(sources, run, call->end));
    json_uint(json, "thread", call->thread);
    html_write_path(sources, json, "path", call->path);
    html_write_costs(sources->profile, json, "costs", call->costs,
                     sources->profile->threads[call->thread].totals.counted);
    write_inside(sources, json, call, event);
    json_end_object(json);
}

static void write_distribution(const struct sources *sources, struct json *json,
                               const struct distribution *distribution, unsigned event)
{
    unsigned first = 0, end = HISTOGRAM_BINS;
    while (first < end && distribution->histogram[first] == 0)
        first++;
    while (first < end && distribution->histogram[end - 1] == 0)
        end--;
    json_begin_object(json, NULL);
    json_uint(json, "count", distribution->count);
    json_uint(json, "min", distribution->min);
    json_uint(json, "median", distribution->median);
    json_uint(json, "p99", distribution->p99);
    json_uint(json, "p999", distribution->p999);
    json_uint(json, "max", distribution->max);
    json_uint(json, "firstBin", first);
    json_begin_array(json, "bins");
    for (unsigned bin = first; bin < end; bin++)
        json_uint(json, NULL, distribution->histogram[bin]);
    json_end_array(json);
    json_begin_array(json, "worst");
    for (unsigned i = 0; i < distribution->worst_count && distribution->worst[i].cost > 0; i++)
        write_worst_call(sources, json, &distribution->worst[i], event);
    json_end_array(json);
    json_end_object(json);
}

void html_write_single_calls(const struct sources *sources, struct json *json, distribution_source *find,
                             uint32_t index)
{
    json_begin_array(json, "perCall");
    for (unsigned e = 0; find && sources->distributions && e < sources->profile->event_count; e++) {
        struct distribution distribution;
        if (find(sources->distributions, index, e, &distribution) && distribution.count > 0)
            write_distribution(sources, json, &distribution, e);
        else
            json_string(json, NULL, NULL);
    }
    json_end_array(json);
}
