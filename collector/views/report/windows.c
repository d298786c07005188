/* `pmcb report --windows` */
#include "base/arrays.h"
#include "views/report/timeline.h"

bool windows_print(const struct report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    struct table *table = report_table(report, out);
    table_column(table, (struct column){.title = "window", .key = "window"});
    table_column(table, (struct column){.title = "from", .key = "from"});
    table_column(table, (struct column){.title = "to", .key = "to"});
    table_column(table, (struct column){.title = "lasts", .key = "duration"});
    table_column(table, (struct column){.title = "process", .key = "pid"});
    table_column(table, (struct column){.title = profile->host_count > 1 ? "host" : NULL,
                                        .kind = COLUMN_LABEL,
                                        .key = "host"});
    size_t limit = report_limit(report, SIZE_MAX);
    for (size_t i = 0; i < profile->window_count && i < limit; i++) {
        const struct window *window = &profile->windows[i];
        table_row(table);
        table_cell(table, "%zu", i + 1);
        for (unsigned edge = 0; edge < 2; edge++) {
            int64_t time = profile_time(profile, window->run, edge ? window->time.end : window->time.start);
            struct figure shown;
            snprintf(shown.text, sizeof shown.text, "%.6f s", (double)time / 1e9);
            table_whole(table, time >= 0, (uint64_t)time, shown);
        }
        table_whole(table, true, window->time.end - window->time.start,
                    format_ns((double)(window->time.end - window->time.start)));
        if (window->pid)
            table_cell(table, "%u", window->pid);
        else
            table_either(table, "all", "");
        table_text(table, profile->runs[window->run].host);
    }
    table_finish_if_rows(table, out);
    report_say_left_out(report, limit, profile->window_count, out);
    if (profile->window_count)
        report_remark(report, out, "--window N keeps one of them in any view.");
    fflush(out);
    if (!profile->window_count)
        notice("there are no windows; make some with 'pmcb pause' and 'pmcb resume', or with pmcb.h");
    return true;
}

void windows_write_json(const struct report *report, struct json *json)
{
    const struct profile *profile = report->profile;
    json_begin_array(json, "windows");
    for (const struct window *window = profile->windows;
         window < END_OF(profile->windows, profile->window_count); window++) {
        json_begin_object(json, NULL);
        json_uint(json, "run", window->run);
        if (window->pid)
            json_uint(json, "pid", window->pid);
        json_uint(json, "start", window->time.start);
        json_uint(json, "end", window->time.end);
        json_end_object(json);
    }
    json_end_array(json);
}
