#include "views/html/html.h"

#include <string.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/version.h"
#include "views/html/page.h"
#include "views/html/sources.h"
#include "views/ratios.h"

enum { MAX_PAGE_WAITS = 20000, MAX_PAGE_THREADS = 20000 };

static void write_costs(const struct profile *profile, struct json *json, const char *key,
                        const uint64_t *costs, event_set counted)
{
    json_begin_array(json, key);
    for (unsigned e = 0; e < profile->event_count; e++) {
        if (event_set_has(counted, e))
            json_uint(json, NULL, costs[e]);
        else
            json_string(json, NULL, NULL);
    }
    json_end_array(json);
}

static void write_events(const struct profile *profile, struct json *json)
{
    json_begin_array(json, "events");
    for (unsigned e = 0; e < profile->event_count; e++) {
        const struct profile_event *event = &profile->events[e];
        json_begin_object(json, NULL);
        page_text(json, "name", event->name);
        json_bool(json, "isTime", event->is_time);
        json_bool(json, "partial", event->partial);
        json_double(json, "runningShare", event->running_share);
        json_begin_array(json, "methods");
        for (enum read_method method = READ_RDPMC; method <= READ_RUSAGE; method++)
            if (event->methods >> method & 1)
                json_string(json, NULL, read_method_name(method));
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_ratios(const struct profile *profile, struct json *json)
{
    static const char *const kinds[] = {
        [RATIO_PLAIN] = "plain", [RATIO_SHARE] = "share", [RATIO_PER_THOUSAND] = "perThousand"};
    struct ratios ratios;
    ratios_find(profile, &ratios);
    json_begin_array(json, "ratios");
    for (const struct ratio *ratio = ratios.each; ratio < ratios.each + ratios.count; ratio++) {
        json_begin_object(json, NULL);
        page_text(json, "name", ratio->name);
        json_uint(json, "numerator", ratio->numerator);
        json_uint(json, "denominator", ratio->denominator);
        json_string(json, "kind", kinds[ratio->kind]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_totals(const struct profile *profile, struct json *json)
{
    const struct totals *totals = &profile->totals;
    json_begin_object(json, "totals");
    write_costs(profile, json, "all", totals->all, totals->counted);
    write_costs(profile, json, "placed", totals->placed, totals->counted);
    write_costs(profile, json, "shim", totals->shim, totals->counted);
    write_costs(profile, json, "unplaced", totals->unplaced, totals->counted);
    json_uint(json, "calls", totals->calls);
    json_uint(json, "blocked", totals->blocked);
    json_uint(json, "preempted", totals->preempted);
    json_end_object(json);
}

static void write_recording(const struct export_request *request, struct json *json)
{
    const struct profile *profile = request->profile;
    const struct run *run = profile->run_count ? profile->runs : NULL;
    const char *slash = strrchr(request->path, '/');
    json_begin_object(json, "recording");
    page_text(json, "file", slash ? slash + 1 : request->path);
    page_text(json, "command", profile->process_count ? profile->processes[0].command : "");
    page_text(json, "machine", run ? run->machine : "");
    page_text(json, "kernel", run ? run->kernel : "");
    json_uint(json, "realtime", run ? run->realtime : 0);
    json_uint(json, "every", profile->every);
    json_uint(json, "leastEvery", profile->least_every);
    json_uint(json, "records", profile->records);
    json_uint(json, "lost", profile->lost);
    json_uint(json, "hosts", profile->host_count);
    json_uint(json, "processes", profile->process_count);
    json_uint(json, "threads", profile->thread_count);
    json_begin_array(json, "settings");
    for (size_t i = 0; run && i < run->setting_count; i++)
        page_text(json, NULL, run->settings[i]);
    json_end_array(json);
    json_begin_array(json, "notices");
    for (size_t i = 0; i < profile->notice_count; i++) {
        json_begin_object(json, NULL);
        json_bool(json, "isWarning", profile->notices[i].level != NOTICE_INFO);
        page_text(json, "text", profile->notices[i].text);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_threads(const struct profile *profile, struct json *json)
{
    json_begin_array(json, "threads");
    for (size_t t = 0; t < profile->thread_count && t < MAX_PAGE_THREADS; t++) {
        const struct thread *thread = &profile->threads[t];
        const struct process *process = &profile->processes[thread->process];
        json_begin_object(json, NULL);
        page_text(json, "name", thread->name);
        page_text(json, "command", process->command);
        page_text(json, "host", process->host);
        json_int(json, "rank", process->rank);
        json_uint(json, "pid", thread->pid);
        json_uint(json, "tid", thread->tid);
        json_uint(json, "calls", thread->totals.calls);
        write_costs(profile, json, "all", thread->totals.all, thread->totals.counted);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_worst_call(const struct sources *sources, struct json *json, const struct worst_call *call)
{
    uint32_t run = sources->profile->threads[call->thread].run;
    json_begin_object(json, NULL);
    json_uint(json, "cost", call->cost);
    json_uint(json, "start", page_time(sources, run, call->start));
    json_uint(json, "end", page_time(sources, run, call->end));
    json_uint(json, "thread", call->thread);
    html_write_path(sources, json, "path", call->path);
    json_end_object(json);
}

static void write_distribution(const struct sources *sources, struct json *json,
                               const struct distribution *distribution)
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
    json_uint(json, "max", distribution->max);
    json_uint(json, "firstBin", first);
    json_begin_array(json, "bins");
    for (unsigned bin = first; bin < end; bin++)
        json_uint(json, NULL, distribution->histogram[bin]);
    json_end_array(json);
    json_begin_array(json, "worst");
    for (unsigned i = 0; i < distribution->worst_count && distribution->worst[i].cost > 0; i++)
        write_worst_call(sources, json, &distribution->worst[i]);
    json_end_array(json);
    json_end_object(json);
}

typedef bool distribution_source(const struct distributions *all, uint32_t index, unsigned event,
                                 struct distribution *out);

static void write_distributions(const struct sources *sources, struct json *json, distribution_source *find,
                                uint32_t index)
{
    json_begin_array(json, "perCall");
    for (unsigned e = 0; find && e < sources->profile->event_count; e++) {
        struct distribution distribution;
        if (find(sources->distributions, index, e, &distribution) && distribution.count > 0)
            write_distribution(sources, json, &distribution);
        else
            json_string(json, NULL, NULL);
    }
    json_end_array(json);
}

static const char *kind_of_function(unsigned flags)
{
    if (flags & FUNCTION_PSEUDO)
        return "pseudo";
    return flags & FUNCTION_LIBRARY ? "library" : flags & FUNCTION_HOOKED ? "hooked" : "sampled";
}

static void write_functions(const struct sources *sources, struct json *json)
{
    const struct profile *profile = sources->profile;
    json_begin_array(json, "functions");
    for (uint32_t f = 0; f < profile->function_count; f++) {
        const struct function *function = &profile->functions[f];
        const struct costs *costs = &function->costs;
        json_begin_object(json, NULL);
        page_text(json, "name", function->name);
        page_text(json, "shortName", function->short_name);
        page_text(json, "module", function->module);
        page_text(json, "file", function->file);
        json_uint(json, "line", function->line);
        json_string(json, "kind", kind_of_function(function->flags));
        if (function->flags & (FUNCTION_HOOKED | FUNCTION_LIBRARY))
            json_uint(json, "calls", costs->calls);
        else
            json_string(json, "calls", NULL);
        write_costs(profile, json, "self", costs->self, costs->counted);
        write_costs(profile, json, "total", costs->total, costs->counted);
        write_costs(profile, json, "error", costs->error, costs->counted);
        write_distributions(sources, json, distribution_of_function, f);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_region(const struct sources *sources, struct json *json, const struct region *region,
                         distribution_source *find, uint32_t index)
{
    json_begin_object(json, NULL);
    page_text(json, "name", region->name);
    json_uint(json, "calls", region->count);
    write_costs(sources->profile, json, "total", region->total, region->counted);
    write_distributions(sources, json, find, index);
    json_end_object(json);
}

static void write_regions(const struct sources *sources, struct json *json)
{
    json_begin_array(json, "regions");
    for (uint32_t r = 0; r < sources->profile->region_count; r++)
        write_region(sources, json, &sources->profile->regions[r], distribution_of_region, r);
    for (size_t r = 0; r < sources->markers->region_count; r++)
        write_region(sources, json, &sources->markers->regions[r], NULL, 0);
    json_end_array(json);
}

static void write_waits(const struct sources *sources, struct json *json)
{
    size_t count = sources->waits->count < MAX_PAGE_WAITS ? sources->waits->count : MAX_PAGE_WAITS;
    json_uint(json, "waitsLeftOut", sources->waits->count - count);
    json_begin_array(json, "waits");
    for (size_t i = 0; i < count; i++) {
        const struct wait_sum *sum = &sources->waits->sums[i];
        json_begin_object(json, NULL);
        html_write_path(sources, json, "path", sum->path);
        page_text(json, "task", sum->task == NO_INDEX ? NULL : sources->kernel->tasks[sum->task].name);
        json_string(json, "kind", wait_kind_name(sum->kind));
        json_uint(json, "time", sum->time);
        json_uint(json, "count", sum->count);
        json_uint(json, "longest", sum->longest);
        json_string(json, "state", wait_state_name(sum->state));
        page_text(json, "by", sum->by);
        json_uint(json, "queued", sum->queued);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_data(const struct export_request *request, const struct sources *sources, FILE *out)
{
    struct page_part part;
    struct json *json = &part.json;
    page_part_begin(&part, "data");
    json_string(json, "kind", "profile");
    json_string(json, "version", PMCB_VERSION);
    json_uint(json, "event", request->event);
    page_text(json, "perCallCaveat", distributions_caveat(sources->distributions));
    write_recording(request, json);
    write_events(sources->profile, json);
    write_ratios(sources->profile, json);
    write_totals(sources->profile, json);
    write_threads(sources->profile, json);
    write_functions(sources, json);
    write_regions(sources, json);
    write_waits(sources, json);
    html_write_paths(sources, json);
    page_part_write(&part, out);
}

static uint64_t earlier(uint64_t earliest, const struct sources *sources, uint32_t run, uint64_t time)
{
    time = page_time(sources, run, time);
    return time < earliest ? time : earliest;
}

/* Call while the origin is still 0. */
static uint64_t earliest_time(const struct sources *sources)
{
    uint64_t earliest = UINT64_MAX;
    for (size_t t = 0; t < sources->profile->thread_count; t++) {
        const struct thread *thread = &sources->profile->threads[t];
        earliest = earlier(earliest, sources, thread->run, thread->start);
    }
    for (size_t s = 0; s < sources->kernel->source_count; s++) {
        const struct kernel_source *source = &sources->kernel->sources[s];
        if (can_be_placed(sources, source->base) && source->start < source->end)
            earliest = earlier(earliest, sources, source->run, source->start);
    }
    for (size_t m = 0; m < sources->markers->count; m++) {
        const struct marker *marker = &sources->markers->markers[m];
        if (can_be_placed(sources, marker->base))
            earliest = earlier(earliest, sources, marker->run, marker->time);
    }
    return earliest;
}

bool html_write(const struct export_request *request, FILE *out)
{
    struct profile *profile = request->profile;
    struct kernel_trace *kernel = kernel_trace_load(profile);
    struct markers *markers = markers_load(profile, kernel);
    struct waits *waits = waits_load(profile, kernel);
    progress_begin("measuring calls", PROGRESS_STEPS);
    struct distributions *distributions = distributions_compute(profile, show_progress, NULL);
    progress_end();
    struct sources sources = {profile, kernel, markers, waits, distributions, .origin = 0};
    sources.origin = earliest_time(&sources);
    html_choose_paths(&sources);

    page_begin(out);
    write_data(request, &sources, out);
    html_write_timeline(&sources, out);
    page_end(out);

    free(sources.page_paths);
    distributions_free(distributions);
    waits_free(waits);
    markers_free(markers);
    kernel_trace_free(kernel);
    return true;
}
