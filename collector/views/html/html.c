#include "views/html/html.h"
#include "base/arrays.h"

#include <string.h>

#include "base/version.h"
#include "views/html/page.h"
#include "views/html/variants.h"
#include "views/ratios.h"

enum { MAX_PAGE_THREADS = 20000, MAX_PAGE_WINDOWS = 1000 };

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
        for (enum read_method method = READ_RDPMC; method < READ_METHODS; method++)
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
    for (const struct ratio *ratio = ratios.each; ratio < END_OF(ratios.each, ratios.count); ratio++) {
        json_begin_object(json, NULL);
        page_text(json, "name", ratio->name);
        json_uint(json, "numerator", ratio->numerator);
        json_uint(json, "denominator", ratio->denominator);
        json_uint(json, "added", ratio->added);
        json_uint(json, "subtracted", ratio->subtracted);
        json_uint(json, "dividedBy", ratio->divided_by);
        json_string(json, "kind", kinds[ratio->kind]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_recording(const struct export_request *request, const struct sources *sources,
                            struct json *json)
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
    json_bool(json, "hasWakers", sources->kernel->switches > 0);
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
        json_bool(json, "isAboutMachine", profile->notices[i].is_about_machine);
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
        html_write_costs(profile, json, "all", thread->totals.all, thread->totals.counted);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_windows(const struct sources *sources, struct json *json)
{
    json_begin_array(json, "windows");
    for (size_t i = 0; i < sources->profile->window_count && i < MAX_PAGE_WINDOWS; i++) {
        const struct window *window = &sources->profile->windows[i];
        json_begin_object(json, NULL);
        json_uint(json, "start", page_time(sources, window->run, window->time.start));
        json_uint(json, "end", page_time(sources, window->run, window->time.end));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_declined(const struct profile *profile, struct json *json)
{
    json_begin_array(json, "declined");
    for (size_t i = 0; i < profile->declined_count; i++) {
        json_begin_object(json, NULL);
        page_text(json, "name", profile->declined[i].name);
        page_text(json, "module", profile->declined[i].module);
        page_text(json, "reason", profile->declined[i].reason);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_data(const struct export_request *request, const struct sources *sources,
                       const struct variants *variants, FILE *out)
{
    struct page_part part;
    struct json *json = &part.json;
    page_part_begin(&part, "data");
    json_string(json, "kind", "profile");
    json_string(json, "version", PMCB_VERSION);
    json_uint(json, "event", request->event);
    json_uint(json, "minDuration", request->min_duration);
    page_text(json, "perCallCaveat", distributions_caveat(sources->distributions));
    write_recording(request, sources, json);
    write_events(sources->profile, json);
    write_ratios(sources->profile, json);
    write_threads(sources->profile, json);
    write_windows(sources, json);
    write_declined(sources->profile, json);
    variants_write_list(variants, json);
    html_write_sums(sources, json);
    page_part_write(&part, out);
}

bool html_write(const struct export_request *request, FILE *out)
{
    struct sources sources = sources_load(request->profile);
    sources_measure_calls(&sources, request->event);
    struct variants *variants = variants_find(request, &sources);

    page_begin(out);
    write_data(request, &sources, variants, out);
    html_write_timeline(&sources, request->min_duration, out);
    html_write_times(&sources, "times", out);
    bool ok = variants_write_parts(variants, out);
    page_end(out);

    variants_free(variants);
    sources_free(&sources);
    return ok;
}
