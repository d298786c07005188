/* Percentages, noise and verdicts are stored as the terminal words them. */
#include "views/html/diff_page.h"

#include <math.h>
#include <stdlib.h>

#include "views/diff/wording.h"
#include "views/html/page.h"

static void write_sides(struct json *json, double old, double new)
{
    json_double(json, "old", old);
    json_double(json, "new", new);
    json_string(json, "growth", diff_growth(new - old, old).text);
}

static void write_whole(const struct comparison *comparison, struct json *json)
{
    double sides[SIDES] = {0};
    for (enum side side = OLD; side < SIDES; side++)
        comparison_mean_total(&comparison->request, side, comparison->event->name, &sides[side]);
    json_begin_object(json, "whole");
    write_sides(json, sides[OLD], sides[NEW]);
    json_string(json, "noise", diff_noise(comparison, &comparison->whole).text);
    json_end_object(json);
}

/* A change that is spread over many paths shows only in their sum. */
static bool is_beyond_noise(const struct diff_row *row)
{
    const struct change *of_function = &row->function->change;
    return row->change->verdict != VERDICT_SAME ||
           (of_function->verdict != VERDICT_SAME && of_function->net * row->change->net > 0 &&
            fabs(row->change->net) > row->change->sampling_error);
}

static void write_row(const struct comparison *comparison, const struct diff_row *row, struct json *json)
{
    const struct change *change = row->change;
    bool has_calls = row->function->counts_calls && !diff_row_lacks_calls(row);
    json_begin_object(json, NULL);
    json_uint(json, "function", (uint64_t)(row->function - comparison->functions));
    json_int(json, "path", row->path == NO_INDEX ? -1 : (int64_t)row->path);
    write_sides(json, change->cost[OLD], change->cost[NEW]);
    json_string(json, "net",
                diff_allows_for_drift(comparison) ? diff_growth(change->net, change->cost[OLD]).text : NULL);
    json_string(json, "noise", diff_noise(comparison, change).text);
    json_string(json, "verdict", diff_verdict(row, comparison->event->is_time));
    json_bool(json, "significant", is_beyond_noise(row));
    json_double(json, "oldCalls", has_calls ? change->calls[OLD] : NAN);
    json_double(json, "newCalls", has_calls ? change->calls[NEW] : NAN);
    json_end_object(json);
}

static void write_remark(void *json, enum style style, const char *text)
{
    json_begin_object(json, NULL);
    json_bool(json, "isWarning", style == STYLE_YELLOW || style == STYLE_RED);
    page_text(json, "text", text);
    json_end_object(json);
}

static void write_rows(const struct diff *diff, bool by_path, struct json *json)
{
    size_t count;
    struct diff_row *rows = diff_rows(diff->comparison, by_path, &count);
    json_begin_array(json, by_path ? "pathRows" : "functionRows");
    for (size_t i = 0; i < count; i++)
        write_row(diff->comparison, &rows[i], json);
    json_end_array(json);
    if (by_path == diff->by_path) {
        json_begin_array(json, "notices");
        for (size_t i = 0; i < diff->warning_count; i++)
            write_remark(json, STYLE_YELLOW, diff->warnings[i]);
        diff_remarks(diff, rows, count, write_remark, json);
        json_end_array(json);
    }
    free(rows);
}

static void write_functions(const struct comparison *comparison, struct json *json)
{
    json_begin_array(json, "functions");
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        char *label = diff_label(function);
        json_begin_object(json, NULL);
        page_text(json, "name", function->name);
        page_text(json, "shortName", function->short_name);
        page_text(json, "label", label);
        page_text(json, "module", function->module);
        json_end_object(json);
        free(label);
    }
    json_end_array(json);
}

static void write_paths(const struct comparison *comparison, struct json *json)
{
    json_begin_array(json, "paths");
    for (size_t i = 0; i < comparison->path_count; i++) {
        const struct compared_path *path = &comparison->paths[i];
        json_begin_object(json, NULL);
        json_int(json, "parent", i == ROOT_PATH ? -1 : (int64_t)path->parent);
        json_int(json, "function", i == ROOT_PATH ? -1 : (int64_t)path->function);
        json_double(json, "old", path->change.cost[OLD]);
        json_double(json, "new", path->change.cost[NEW]);
        json_end_object(json);
    }
    json_end_array(json);
}

void diff_page_write(const struct diff *diff, FILE *out)
{
    const struct comparison *comparison = diff->comparison;
    struct page_part part;
    struct json *json = &part.json;
    page_begin(out);
    page_part_begin(&part, "data");
    json_string(json, "kind", "diff");
    page_text(json, "oldName", diff->names[OLD]);
    page_text(json, "newName", diff->names[NEW]);
    json_begin_object(json, "event");
    page_text(json, "name", comparison->event->name);
    json_string(json, "suffix", diff_event_suffix(comparison->event->name));
    json_bool(json, "isTime", comparison->event->is_time);
    json_end_object(json);
    json_bool(json, "perCall", comparison->request.per_call);
    write_whole(comparison, json);
    write_functions(comparison, json);
    write_paths(comparison, json);
    write_rows(diff, false, json);
    write_rows(diff, true, json);
    page_part_write(&part, out);
    page_end(out);
}
