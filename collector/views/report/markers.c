/* `pmcb report --markers` */
#include "analysis/kernel/markers.h"
#include "base/csv.h"
#include "base/memory.h"
#include "base/table.h"
#include "views/report/timeline.h"
#include <inttypes.h>

enum { USUAL_ROWS = 100 };

/* --filter matches a marker's text or name as well as the functions that wrote it. */
static bool is_wanted(const struct report *report, const struct marker *marker)
{
    return report_wants_path(report, marker->path) ||
           (!report->module &&
            (globs_match(report->filter, marker->text) || globs_match(report->filter, marker->name)));
}

static bool has_duration(const struct markers *markers, const struct marker *marker)
{
    return marker->partner != NO_INDEX && marker->base != TIME_TICKS &&
           &markers->markers[marker->partner] > marker;
}

static uint64_t duration_of(const struct markers *markers, const struct marker *marker)
{
    return has_duration(markers, marker) ? markers->markers[marker->partner].time - marker->time : 0;
}

static const char *clock_name(enum time_base base)
{
    return base == TIME_MONOTONIC ? "monotonic" : base == TIME_UNALIGNED ? "unaligned" : "ticks";
}

static void add_row(const struct report *report, const struct marker *marker, struct table *table)
{
    table_row(table);
    if (marker->base == TIME_TICKS)
        table_cell(table, "%" PRIu64 " ticks", marker->time);
    else
        table_cell(table, "%s%" PRIu64 ".%06" PRIu64, marker->base == TIME_UNALIGNED ? "?" : "",
                   marker->time / 1000000000, marker->time % 1000000000 / 1000);
    if (report->profile->host_count > 1)
        table_text(table, marker->host);
    table_cell(table, "%" PRIu32, marker->tid);
    table_text(table, has_duration(report->markers, marker)
                          ? format_ns((double)duration_of(report->markers, marker)).text
                          : "");
    table_text(table, marker->text);
    if (report->profile->thread_count) {
        char *path =
            report_path_text(report, marker->path, marker->thread == NO_INDEX ? "[another process]" : "-");
        table_text(table, path);
        free(path);
    }
}

static struct table *new_table(const struct report *report)
{
    struct table *table = table_new();
    table_column(table, (struct column){.title = "seconds"});
    if (report->profile->host_count > 1)
        table_column(table, (struct column){.title = "host", .kind = COLUMN_LABEL});
    table_column(table, (struct column){.title = "tid", .dispensable = 1});
    table_column(table, (struct column){.title = "lasts", .dispensable = 2});
    table_column(table, (struct column){.title = "text", .kind = COLUMN_TEXT});
    if (report->profile->thread_count)
        table_column(table, (struct column){.title = "call path", .kind = COLUMN_TEXT});
    return table;
}

static void write_csv_row(const struct report *report, const struct marker *marker, struct csv *csv)
{
    char *path = report_path_text(report, marker->path, "");
    csv_uint(csv, marker->time);
    csv_text(csv, clock_name(marker->base));
    csv_text(csv, marker->host);
    csv_uint_if(csv, marker->pid, marker->pid);
    csv_uint(csv, marker->tid);
    csv_text(csv, marker->text);
    csv_text(csv, path);
    csv_text(csv, marker_form_name(marker->form));
    csv_text(csv, marker->name);
    csv_uint_if(csv, has_duration(report->markers, marker), duration_of(report->markers, marker));
    csv_end_row(csv);
    free(path);
}

bool markers_print(const struct report *report, FILE *out)
{
    struct csv csv = {.out = out};
    struct table *table = NULL;
    size_t count = 0, limit = report_limit(report, USUAL_ROWS);
    if (report->csv) {
        csv_titles(&csv, "time,clock,host,pid,tid,text,path,form,name,duration");
        csv_end_row(&csv);
    }
    for (size_t i = 0; i < report->markers->count; i++) {
        const struct marker *marker = &report->markers->markers[i];
        if (!is_wanted(report, marker) || count++ >= limit)
            continue;
        if (report->csv)
            write_csv_row(report, marker, &csv);
        else
            add_row(report, marker, table = table ? table : new_table(report));
    }
    if (table) {
        table_finish(table, out);
        report_say_left_out(limit, count, out);
    }
    fflush(out);
    if (!report->markers->count)
        notice("there are no markers; write text to /sys/kernel/tracing/trace_marker, or call pmcb_mark()");
    else if (!count)
        notice("no marker matches; leave out --filter and --module to list them");
    return true;
}

static void write_form(const struct markers *markers, const struct marker *marker, struct json *json)
{
    json_string(json, "form", marker_form_name(marker->form));
    if (*marker->name)
        json_string(json, "name", marker->name);
    if (marker->form == MARKER_COUNTER)
        json_int(json, "value", marker->value);
    if (marker->form == MARKER_ASYNC_BEGIN || marker->form == MARKER_ASYNC_END)
        json_int(json, "cookie", marker->value);
    if (has_duration(markers, marker))
        json_uint(json, "duration", duration_of(markers, marker));
}

static void write_marker(const struct report *report, const struct marker *marker, struct json *json)
{
    json_begin_object(json, NULL);
    if (marker->base == TIME_TICKS)
        json_string(json, "time", NULL);
    json_uint(json, marker->base == TIME_TICKS ? "ticks" : "time", marker->time);
    if (marker->base != TIME_MONOTONIC)
        json_string(json, "clock", clock_name(marker->base));
    json_string(json, "host", marker->host);
    if (marker->pid)
        json_uint(json, "pid", marker->pid);
    else
        json_string(json, "pid", NULL);
    json_uint(json, "tid", marker->tid);
    json_string(json, "text", marker->text);
    json_frames(json, "stack", report->profile, marker->path == NO_INDEX ? ROOT_PATH : marker->path);
    if (marker->form != MARKER_PLAIN)
        write_form(report->markers, marker, json);
    json_end_object(json);
}

void markers_write_json(const struct report *report, struct json *json)
{
    json_begin_array(json, "markers");
    for (size_t i = 0; i < report->markers->count && !ferror(json->out); i++)
        if (is_wanted(report, &report->markers->markers[i]))
            write_marker(report, &report->markers->markers[i], json);
    json_end_array(json);
}
