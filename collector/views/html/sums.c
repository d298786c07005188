/* The sums of one reading of the recording: by function, module, line, region, wait and path. */
#include <string.h>

#include "analysis/profile/sums.h"
#include "views/costs.h"
#include "views/html/page.h"
#include "views/html/sources.h"

enum { MAX_PAGE_WAITS = 20000, MAX_PAGE_OBJECTS = 10 };

void html_write_costs(const struct profile *profile, struct json *json, const char *key,
                      const uint64_t *costs, event_set counted)
{
    json_begin_array(json, key);
    for (unsigned e = 0; e < profile->event_count; e++)
        html_write_count(json, NULL, event_set_has(counted, e), costs[e]);
    json_end_array(json);
}

static void write_totals(const struct profile *profile, struct json *json)
{
    const struct totals *totals = &profile->totals;
    json_begin_object(json, "totals");
    html_write_costs(profile, json, "all", totals->all, totals->counted);
    html_write_costs(profile, json, "placed", totals->placed, totals->counted);
    html_write_costs(profile, json, "shim", totals->shim, totals->counted);
    html_write_costs(profile, json, "unplaced", totals->unplaced, totals->counted);
    json_uint(json, "calls", totals->calls);
    struct wall_split split = waits_split(totals);
    json_uint(json, "running", split.running);
    json_uint(json, "blocked", split.blocked);
    json_uint(json, "preempted", split.preempted);
    json_end_object(json);
}

static const char *kind_of_function(const struct function *function)
{
    unsigned flags = function->flags;
    if (flags & FUNCTION_PSEUDO)
        return "pseudo";
    if (strcmp(function->module, KERNEL_MODULE) == 0)
        return "kernel";
    return flags & FUNCTION_INLINED ? "inlined" : flags & FUNCTION_LIBRARY ? "library" : "plain";
}

static void write_functions(const struct sources *sources, struct json *json)
{
    const struct profile *profile = sources->profile;
    char **labels = labels_make(profile, LABELS_SHORT);
    json_begin_array(json, "functions");
    for (uint32_t f = 0; f < profile->function_count; f++) {
        const struct function *function = &profile->functions[f];
        const struct costs *costs = &function->costs;
        json_begin_object(json, NULL);
        page_text(json, "name", function->name);
        page_text(json, "shortName", function->short_name);
        page_text(json, "label", labels[f]);
        page_text(json, "module", function->module);
        page_text(json, "file", function->file);
        json_uint(json, "line", function->line);
        json_string(json, "kind", kind_of_function(function));
        json_string(json, "tier", function_tier(function));
        page_text(json, "aliases", function->aliases);
        html_write_count(json, "calls", function_counts_calls(function), costs->calls);
        html_write_costs(profile, json, "self", costs->self, costs->counted);
        html_write_costs(profile, json, "total", costs->total, costs->counted);
        html_write_costs(profile, json, "error", costs->error, costs->counted);
        html_write_single_calls(sources, json, distribution_of_function, f);
        json_end_object(json);
    }
    json_end_array(json);
    labels_free(labels);
}

static void write_region(const struct sources *sources, struct json *json, const struct region *region,
                         distribution_source *find, uint32_t index)
{
    json_begin_object(json, NULL);
    page_text(json, "name", region->name);
    json_uint(json, "calls", region->count);
    html_write_costs(sources->profile, json, "total", region->total, region->counted);
    html_write_single_calls(sources, json, find, index);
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

static uint32_t run_of(const struct sources *sources, const struct wait_sum *sum)
{
    if (sum->task != NO_INDEX)
        return sources->kernel->sources[sources->kernel->tasks[sum->task].source].run;
    return sum->thread == NO_INDEX ? NO_INDEX : sources->profile->threads[sum->thread].run;
}

static void write_objects(const struct wait_objects *objects, struct json *json)
{
    json_uint(json, "objectCount", objects->count);
    json_begin_array(json, "objects");
    for (size_t i = 0; i < objects->count && i < MAX_PAGE_OBJECTS; i++) {
        const struct wait_object *object = &objects->items[i];
        json_begin_object(json, NULL);
        page_text(json, "name", object->name);
        json_uint(json, "time", object->time);
        json_begin_array(json, "holder");
        for (uint32_t depth = object->holder_depth; depth-- > 0;)
            page_text(json, NULL, object->holder[depth]);
        json_end_array(json);
        json_end_object(json);
    }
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
        json_int(json, "thread", sum->thread == NO_INDEX ? -1 : (int64_t)sum->thread);
        json_string(json, "kind", wait_kind_name(sum->kind));
        json_uint(json, "time", sum->time);
        json_uint(json, "count", sum->count);
        json_uint(json, "longest", sum->longest);
        json_uint(json, "longestStart", page_time(sources, run_of(sources, sum), sum->longest_start));
        json_string(json, "state", wait_state_name(sum->state));
        page_text(json, "by", sum->by);
        html_write_count(json, "queued", sum->has_queued, sum->queued);
        write_objects(&sum->objects, json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_modules(const struct profile *profile, struct json *json)
{
    size_t count;
    struct module_costs *modules = modules_add_up(profile, &count);
    json_begin_array(json, "modules");
    for (size_t i = 0; i < count; i++) {
        const struct costs *costs = &modules[i].costs;
        json_begin_object(json, NULL);
        page_text(json, "name", modules[i].name);
        html_write_count(json, "calls", modules[i].counts_calls, costs->calls);
        html_write_costs(profile, json, "self", costs->self, costs->counted);
        html_write_costs(profile, json, "total", costs->total, costs->counted);
        json_end_object(json);
    }
    json_end_array(json);
    modules_free(modules, count);
}

void html_write_sums(const struct sources *sources, struct json *json)
{
    json_begin_object(json, "sums");
    page_text(json, "selection", sources->profile->selection);
    write_totals(sources->profile, json);
    write_functions(sources, json);
    write_modules(sources->profile, json);
    html_write_lines(sources, json);
    write_regions(sources, json);
    write_waits(sources, json);
    html_write_paths(sources, json);
    json_end_object(json);
}
