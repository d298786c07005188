/* `pmcb report --markers` */
#include "analysis/kernel/markers.h"
#include "base/memory.h"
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

static struct figure format_time(const struct profile *profile, const struct marker *marker)
{
    struct figure figure;
    if (marker->base == TIME_TICKS)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 " ticks", marker->time);
    else if (marker->base == TIME_MONOTONIC || !profile->run_count)
        snprintf(figure.text, sizeof figure.text, "%.6f",
                 (double)profile_time(profile, marker->run, marker->time) / 1e9);
    else
        snprintf(figure.text, sizeof figure.text, "?%" PRIu64 ".%06" PRIu64, marker->time / 1000000000,
                 marker->time % 1000000000 / 1000);
    return figure;
}

static void add_row(const struct report *report, const struct marker *marker, struct table *table)
{
    char *path = report_path_text(report, marker->path,
                                  report->csv                  ? ""
                                  : marker->thread == NO_INDEX ? "[another process]"
                                                               : "-");
    uint64_t duration = duration_of(report->markers, marker);
    table_row(table);
    table_whole(table, true, marker->time, format_time(report->profile, marker));
    table_text(table, clock_name(marker->base));
    table_text(table, marker->host);
    table_whole(table, marker->pid, marker->pid, NO_FIGURE);
    table_cell(table, "%" PRIu32, marker->tid);
    if (has_duration(report->markers, marker))
        table_whole(table, true, duration, format_ns((double)duration));
    else
        table_text(table, "");
    table_text(table, marker->text);
    table_text(table, path);
    table_text(table, marker_form_name(marker->form));
    table_text(table, marker->name);
    free(path);
}

static struct table *new_table(const struct report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    struct table *table = report_table(report, out);
    table_column(table, (struct column){.title = "seconds", .key = "time"});
    table_column(table, (struct column){.key = "clock"});
    table_column(table, (struct column){.title = profile->host_count > 1 ? "host" : NULL,
                                        .kind = COLUMN_LABEL,
                                        .key = "host"});
    table_column(table, (struct column){.key = "pid"});
    table_column(table, (struct column){.title = "tid", .dispensable = 1, .key = "tid"});
    table_column(table, (struct column){.title = "lasts", .dispensable = 2, .key = "duration", .place = 1});
    table_column(table, (struct column){.title = "text", .kind = COLUMN_TEXT, .key = "text"});
    table_column(table, (struct column){.title = profile->thread_count ? "call path" : NULL,
                                        .kind = COLUMN_TEXT,
                                        .key = "path"});
    table_column(table, (struct column){.key = "form"});
    table_column(table, (struct column){.key = "name"});
    return table;
}

bool markers_print(const struct report *report, FILE *out)
{
    struct table *table = new_table(report, out);
    size_t count = 0, limit = report_limit(report, USUAL_ROWS);
    for (size_t i = 0; i < report->markers->count; i++)
        if (is_wanted(report, &report->markers->markers[i]) && count++ < limit)
            add_row(report, &report->markers->markers[i], table);
    table_finish_if_rows(table, out);
    report_say_left_out(report, limit, count, out);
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
    if (*marker->track)
        json_string(json, "track", marker->track);
    if (marker->form == MARKER_COUNTER && marker->level != (double)marker->value)
        json_double(json, "value", marker->level);
    else if (marker->form == MARKER_COUNTER)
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
