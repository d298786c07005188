/* `pmcb report --kernel` */
#include "analysis/kernel/calls.h"
#include "base/memory.h"
#include "views/report/kernel_samples.h"
#include "views/report/timeline.h"

enum { USUAL_ROWS = 60 };

#define UNKNOWN_PATH "[call path not known]"

static bool is_wanted(const struct report *report, const struct kernel_call *call)
{
    return report_wants_path(report, call->path) ||
           (!report->module && globs_match(report->filter, call->name));
}

static const char *kind_name(const struct kernel_call *call)
{
    return call->kind == POINT_FUNCTION ? "function" : "tracepoint";
}

static void add_rows(const struct report *report, const struct kernel_call *call,
                     const struct kernel_call *previous, struct table *table)
{
    char *path = report_path_text(report, call->path, report->csv ? "" : UNKNOWN_PATH);
    if (!report->csv && (!previous || previous->path != call->path)) {
        table_row(table);
        table_text(table, "");
        table_text(table, path);
        table_style_row(table, STYLE_BOLD);
    }
    table_row(table);
    table_whole(table, true, call->count, format_exact(call->count));
    table_cell(table, "%*s%s", report->csv ? 0 : 2 * (int)(call->depth + 1), "", call->name);
    if (call->kind == POINT_TRACEPOINT || report->csv)
        table_text(table, call->example);
    else
        table_cell(table, "%s%s", call->caller || !*call->example ? "" : "from ",
                   call->caller ? "" : call->example);
    table_style_cell(table, STYLE_DIM);
    table_text(table, path);
    table_text(table, kind_name(call));
    table_text(table, call->caller ? call->caller->name : "");
    free(path);
}

static struct table *new_table(const struct report *report, FILE *out)
{
    struct table *table = report_table(report, out);
    table_column(table, (struct column){.title = "count", .key = "count", .place = 3});
    table_column(table,
                 (struct column){
                     .title = "call path and kernel event", .kind = COLUMN_TEXT, .key = "name", .place = 1});
    table_column(
        table, (struct column){
                   .title = "the first", .kind = COLUMN_TEXT, .dispensable = 1, .key = "first", .place = 3});
    table_column(table, (struct column){.key = "path"});
    table_column(table, (struct column){.key = "kind"});
    table_column(table, (struct column){.key = "caller", .place = 2});
    return table;
}

bool kernel_print(const struct report *report, FILE *out)
{
    struct kernel_calls *calls = kernel_calls_load(report->profile, report->kernel);
    bool has_samples = kernel_samples_exist(report->profile);
    bool shows_samples = has_samples && !(report->csv && calls->count) && kernel_samples_print(report, out);
    if (shows_samples && !calls->count) {
        kernel_calls_free(calls);
        return true;
    }
    if (shows_samples)
        fputc('\n', out);
    struct table *table = new_table(report, out);
    const struct kernel_call *previous = NULL;
    size_t count = 0, limit = report_limit(report, USUAL_ROWS);
    for (size_t i = 0; i < calls->count; i++) {
        if (!is_wanted(report, calls->calls[i]) || count++ >= limit)
            continue;
        add_rows(report, calls->calls[i], previous, table);
        previous = calls->calls[i];
    }
    table_finish_if_rows(table, out);
    report_say_left_out(report, limit, count, out);
    fflush(out);
    if (!calls->count && !has_samples)
        notice("there are no tracepoints or kernel functions, and few or no samples in the kernel; record as "
               "root, perhaps with --kernel-events or "
               "--kernel-functions");
    else if (!count && !shows_samples)
        notice("no kernel event matches; leave out --filter and --module to list them");
    kernel_calls_free(calls);
    return true;
}

static void write_call(const struct report *report, const struct kernel_call *call, struct json *json)
{
    const char *callers[MAX_KERNEL_DEPTH] = {0};
    for (const struct kernel_call *caller = call->caller; caller; caller = caller->caller)
        callers[caller->depth] = caller->name;

    json_begin_object(json, NULL);
    json_frames(json, "frames", report->profile, call->path == NO_INDEX ? ROOT_PATH : call->path);
    json_string(json, "kind", kind_name(call));
    json_string(json, "name", call->name);
    json_begin_array(json, "callers");
    for (unsigned i = 0; i < call->depth; i++)
        json_string(json, NULL, callers[i]);
    json_end_array(json);
    json_uint(json, "count", call->count);
    json_string(json, "first", call->example);
    json_end_object(json);
}

void kernel_write_json(const struct report *report, struct json *json)
{
    const struct kernel_trace *kernel = report->kernel;
    if (!kernel->source_count && !kernel_samples_exist(report->profile))
        return;
    json_begin_object(json, "kernel");
    json_uint(json, "switches", kernel->switches);
    json_uint(json, "wakeups", kernel->wakeups);
    json_uint(json, "markers", kernel->markers);
    json_uint(json, "lost", kernel->lost);
    json_uint(json, "trimmed", kernel->trimmed);

    struct kernel_calls *calls = kernel_calls_load(report->profile, report->kernel);
    json_begin_array(json, "events");
    for (size_t i = 0; i < calls->count; i++)
        if (is_wanted(report, calls->calls[i]))
            write_call(report, calls->calls[i], json);
    json_end_array(json);
    kernel_samples_write_json(report, json);
    json_end_object(json);
    kernel_calls_free(calls);
}
